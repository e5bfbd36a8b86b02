"""Made-up pages."""

import random
import string

CHINESE = [chr(code) for code in range(0x4E00, 0x5A00)]
THAI = [chr(code) for code in range(0x0E01, 0x0E2F)]


def words(seed, count):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(count))


def prose(seed, count):
    return "".join(f"<p>{words(f'{seed} {n}', min(15, count - n))}.</p>" for n in range(0, count, 15))


def unspaced(seed, count, letters):
    return "".join(random.Random(seed).choices(letters, k=count))


def html(*parts, title="A site"):
    return f"<!doctype html><meta charset=utf-8><title>{title}</title><body>{''.join(parts)}"


def links(*targets, text="More"):
    return "".join(f'<li><a href="{target}">{text}</a></li>' for target in targets)


def templated(content, size=300, tags=("div", "div"), **more):
    top, bottom = tags
    menu = f"<{top}>{links(*(f'/menu/{n}' for n in range(20)))}{prose('menu', size // 2)}</{top}>"
    return html(menu, content, f"<{bottom}>{prose('footer', size // 2)}</{bottom}>", **more)
