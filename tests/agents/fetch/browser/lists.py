"""Pages with long lists, in the ways that sites build them. Each has the rows `Row 0` to `Row 29`, as `p` elements."""

from tests.support.sites import Reply

COUNT = 30
ROWS = [f"Row {number}" for number in range(COUNT)]
_COMMON = f"""
const COUNT = {COUNT}, range = (from, to) => Array.from({{length: Math.min(to, COUNT) - from}}, (_, n) => from + n);
const cells = n => `<p style="margin:0">Row ${{n}}</p><div>In stock</div><div>Size ${{n % 2}}</div>`;
const row = (n, style = "") => `<div style="height:100px;${{style}}">${{cells(n)}}</div>`;
const rows = (from, to) => range(from, to).map(n => row(n)).join("");
const firstAt = top => Math.max(0, Math.floor(top / 100) - 1);
"""
_HEADER = '<div style="position:sticky;top:0"><b>Stock</b></div>'
_BOX = '<div id=box style="height:400px;overflow:auto">{}</div>'
_TALL = '<div id=list style="position:relative;height:3000px"></div>'
_MORE = "<div id=list></div><div id=count></div><button id=more>More</button>"


def listing(markup, script):
    return Reply(f"<!doctype html><body>{_HEADER}{markup}<div>The end</div><script>{_COMMON}{script}</script>")


SCROLLED = {
    "built-anew": listing(
        _TALL,
        """(onscroll = () => list.innerHTML = range(firstAt(scrollY), firstAt(scrollY) + 10)
          .map(n => row(n, `position:absolute;top:${n * 100}px`)).join(""))();""",
    ),
    "refilled-in-a-box": listing(
        _BOX.format(_TALL),
        """list.innerHTML = rows(0, 8);
        (box.onscroll = () => range(firstAt(box.scrollTop), firstAt(box.scrollTop) + 8).forEach(n => {
          Object.assign(list.children[n % 8].style, {position: "absolute", transform: `translateY(${n * 100}px)`});
          list.children[n % 8].firstChild.firstChild.data = `Row ${n}`;
        }))();""",
    ),
    "late-in-a-moving-window": listing(
        _BOX.format('<div style="height:3000px"><div id=list></div></div>'),
        """const draw = () => {
          const first = firstAt(box.scrollTop);
          list.style.transform = `translateY(${first * 100}px)`;
          list.innerHTML = rows(first, first + 7);
        };
        let timer;
        box.onscroll = () => { clearTimeout(timer); timer = setTimeout(draw, 60) };
        draw();""",
    ),
    "emptied-out-of-view": listing(
        "<div id=list></div>",
        """list.innerHTML = '<div style="height:100px"></div>'.repeat(COUNT);
        const watcher = new IntersectionObserver(entries => entries.forEach(({target, isIntersecting}) =>
          target.innerHTML = isIntersecting ? cells([...list.children].indexOf(target)) : ""));
        for (const each of list.children) watcher.observe(each);""",
    ),
    "loaded-at-the-end": listing(
        "<div id=list></div><div id=count></div>",
        """list.innerHTML = rows(0, 10);
        new IntersectionObserver(async ([entry]) => {
          if (!entry.isIntersecting) return;
          await fetch("/data");
          list.insertAdjacentHTML("beforeend", rows(list.children.length, list.children.length + 10));
          count.textContent = `Showing ${list.children.length}`;
        }).observe(count);""",
    ),
}
CLICKED = {
    "appended": listing(
        _MORE,
        """(more.onclick = async () => {
          await fetch("/data");
          list.insertAdjacentHTML("beforeend", rows(list.children.length, list.children.length + 10));
          count.textContent = `Showing ${list.children.length}`;
        })();""",
    ),
    "paged-in-a-ring": listing(
        _MORE,
        """let at = -10;
        (more.onclick = () => {
          at = (at + 10) % COUNT;
          list.innerHTML = rows(at, at + 10);
          count.textContent = `Showing from ${at}`;
        })();""",
    ),
    "only-the-latest-with-a-new-button": listing(
        "<div id=list></div>",
        """let end = 0;
        function draw() {
          end = Math.min(end + 10, COUNT);
          list.innerHTML = rows(Math.max(0, end - 15), end) + "<button id=more onclick=draw()>More</button>";
        }
        draw();""",
    ),
}
