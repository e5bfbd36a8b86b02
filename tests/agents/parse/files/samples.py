"""Makes small PDF and DOCX files, with none of the libraries that read them."""

import io
import zipfile
from hashlib import md5

IMAGE = b"q 595 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q "
_PADDING = bytes.fromhex("28BF4E5E4E758A4164004E56FFFA01082E2E00B6D0683E802F0CA9FE6453697A")
_FONT = b"<</Type/Font/Subtype/Type1/BaseFont/%b/Encoding/WinAnsiEncoding>>"
_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def lines(*texts, y=700, x=72, size=10, font="Prose"):
    """Draws lines of text downward from `y`. The fonts are Prose and Code."""
    drawn = b""
    for number, text in enumerate(texts):
        place = f"/{font} {size} Tf {x} {y - 1.2 * size * number} Td".encode()
        drawn += b"BT %b <%b> Tj ET " % (place, text.encode("cp1252").hex().encode())
    return drawn


def pdf(*pages, info=b"", catalog=b"", page_keys=b"", outline=(), password=None):
    """`outline` is a chain of titles on the first page, each under the last. An empty `password` is an owner's only."""
    fonts = b"/Font<</Prose %b/Code %b>>" % (_FONT % b"Helvetica", _FONT % b"Courier")
    kids = b" ".join(b"%d 0 R" % (4 + 2 * number) for number in range(len(pages)))
    first_bookmark = 4 + 2 * len(pages)
    if outline:
        catalog += b"/Outlines<</First %d 0 R>>" % first_bookmark
    objects = [b"<</Type/Catalog/Pages 2 0 R%b>>" % catalog, b"<</Type/Pages/Kids[%b]/Count %d>>" % (kids, len(pages))]
    objects.append(b"<<%b>>" % info)
    key, encryption = (None, b"") if password is None else _encryption(password)
    for content in pages:
        number = len(objects) + 2
        if key:
            content = _rc4(md5(key + number.to_bytes(5, "little")).digest()[:10], content)
        keys = b"/MediaBox[0 0 595 842]/Resources<<%b>>%b" % (fonts, page_keys)
        objects.append(b"<</Type/Page/Parent 2 0 R/Contents %d 0 R%b>>" % (number, keys))
        objects.append(b"<</Length %d>>\nstream\n%b\nendstream" % (len(content), content))
    for count, title in enumerate(outline, 1):
        child = b"/First %d 0 R" % (first_bookmark + count) if count < len(outline) else b""
        objects.append(b"<</Title(%b)/Dest[4 0 R/Fit]%b>>" % (title.encode(), child))
    file = bytearray(b"%PDF-1.4\n")
    table = b"0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    size = len(objects) + 1
    trailer = b"trailer\n<</Size %d/Root 1 0 R/Info 3 0 R%b>>" % (size, encryption)
    return b"%bxref\n0 %d\n%b%b\nstartxref\n%d\n%%%%EOF\n" % (file, size, table, trailer, len(file))


def _encryption(password):
    """The key and the trailer's entries for 40-bit RC4, with copying forbidden."""
    padded = (password + _PADDING)[:32]
    owner = _rc4(md5((b"owner" + _PADDING)[:32]).digest()[:5], padded)
    key = md5(padded + owner + (-64).to_bytes(4, "little", signed=True) + b"id").digest()[:5]
    entries = f"/Encrypt<</Filter/Standard/V 1/R 2/P -64/O<{owner.hex()}>/U<{_rc4(key, _PADDING).hex()}>>>/ID[(id)(id)]"
    return key, entries.encode()


def _rc4(key, data):
    state = list(range(256))
    j = 0
    for i in range(256):
        j = (j + state[i] + key[i % len(key)]) % 256
        state[i], state[j] = state[j], state[i]
    result = bytearray()
    j = 0
    for count, byte in enumerate(data, 1):
        i = count % 256
        j = (j + state[i]) % 256
        state[i], state[j] = state[j], state[i]
        result.append(byte ^ state[(state[i] + state[j]) % 256])
    return bytes(result)


def paragraph(text, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'


def docx(body, target="https://b.test/x", prolog="", parts=None):
    """`target` is that of the relationship `r1`."""
    styles = (
        f'<w:styles {_WORD}><w:docDefaults><w:rPrDefault><w:rPr><w:lang w:val="de-AT"/></w:rPr></w:rPrDefault>'
        "</w:docDefaults></w:styles>"
    )
    relationships = (
        '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        f'<Relationship Id="r1" Type="{_RELATIONSHIPS}/hyperlink" Target="{target}" TargetMode="External"/>'
        "</Relationships>"
    )
    document = f'{prolog}<w:document {_WORD} xmlns:r="{_RELATIONSHIPS}"><w:body>{body}</w:body></w:document>'
    usual = {"word/document.xml": document, "word/styles.xml": styles, "word/_rels/document.xml.rels": relationships}
    return zipped(usual | (parts or {}))


def zipped(parts, compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()
