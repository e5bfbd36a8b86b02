import json

import pytest

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.records import Seed
from tests.seedfiles.reading import read

A, B = "https://a.example/x", "b.example"

LISTS = {
    "plain": f"{A}\n{B}\n",
    "no final line end": f"{A}\n{B}",
    "comments and blanks": f'# mine, "all\n\n  {A}  # first\n// next\n \t\n\t{B}\t#2\n',
    "heading": f"URL\n{A}\n{B}\n",
    "title and heading": f'Shops, March\n\n"Seed URLs"\n{A}\n{B}\n',
    "file name as title": f"seeds.csv\nurl\n{A}\n{B}\n",
    "quoted": f"\"{A}\",\n'{B}'\n",
    "spreadsheet's empty rows": f'{A}\n,,\n""\n{B}\n',
    "trailing delimiters": f"url;;\n{A};;\n;;\n{B};;\n",
    "trailing commas": f"{A},\n{B},\n",
    "sep line": f"sep=;\nurl\n{A}\n{B}\n",
    "Markdown fence": f"```text\n{A}\n{B}\n```\n",
    "URLs among objects": f'{{"url": "{A}"}}\n{B}\n',
    "JSON strings": '"https:\\/\\/a.example\\/x"\n"b.example"\n',
    "more comments than the sample holds": "#\n" * 30_000 + f"url,\n{A},\n{B},\n",
}


@pytest.mark.parametrize("content", LISTS.values(), ids=LISTS)
def test_lists(content):
    assert read(content) == ([Seed(A), Seed(B)], [])


@pytest.mark.parametrize("heading", ["", "url\n"])
@pytest.mark.parametrize(
    "url",
    [
        "https://a.example/@52.5,13.4,15z",
        "https://a.example/p;jsessionid=1",
        "https://a.example/?a=1|2",
        "https://a.example/w_1,h.jpg",
        "https://a.example/?to=1,https://b.example",
        "https://a.example/a b#part",
        "HTTP://Bücher.example",
        "//a.example",
        "[::1]:8000",
    ],
)
def test_a_url_is_yielded_whole_and_as_written(heading, url):
    assert read(f"{heading}{url}\n{url}\n") == ([Seed(url)] * 2, [])


@pytest.mark.parametrize("title", [[], ["Shops, March"], ["Shops, links"]])
@pytest.mark.parametrize("odd", [f"{A}/w_1,h.jpg", f"{B},c.example", f"{A}, b", f"1\t{A}", f"{A}/,"])
@pytest.mark.parametrize("usual", [[A, B], [f"{A},1,2.html", f"{A},3.html", f"{A},4.html"]])
def test_one_odd_line_does_not_turn_a_list_into_a_table(title, usual, odd):
    lines = [*title, odd, *usual]
    assert [seed.url for seed in read("\n".join(lines))[0]] == lines


TABLES = {
    "commas": f"url,name\n{A},Ann\n{B},Bo\n",
    "tabs": f"name\turl\nAnn\t{A}\nBo\t{B}\n",
    "semicolons": f"name;URL\nAnn;{A}\nBo;{B}\n",
    "bars": f"name|Link\nAnn|{A}\nBo|{B}\n",
    "sep line": f"sep=~\nname~url\nAnn~{A}\nBo~{B}\n",
    "all quoted": f'"url","name"\n"{A}","Ann"\n"{B}","Bo"\n',
    "padded": f' url , name\n{A} , "Ann" \n {B},  Bo\n',
    "titles": f"Website list\nExported on 1 March, by me\n\nname,Web Site\nAnn,{A}\nBo,{B}\n",
    "padded title": f"Links;\n;\nAdresse;name\n{A};Ann\n{B};Bo\n",
    "column in another language": f"name,网址\nAnn,{A}\nBo,{B}\n",
    "dotted column": f"name,page.url\nAnn,{A}\nBo,{B}\n",
    "commented header": f"# url,name\n{A},Ann\n{B},Bo\n",
    "comments": f'# url, then a name\nurl,name\n{A},Ann\n# c.example,"Cy\n#d.example,Di\n{B},"Bo"\n',
    "empty rows and columns": f",url,name,\n,,,\n,{A},Ann,\n\n,{B},Bo,\n",
    "joined files": f"url,name\n{A},Ann\n\ufeffurl,name\n{B},Bo\n",
}


@pytest.mark.parametrize("content", TABLES.values(), ids=TABLES)
def test_tables(content):
    assert read(content) == ([Seed(A, meta={"name": "Ann"}), Seed(B, meta={"name": "Bo"})], [])


@pytest.mark.parametrize(
    ("content", "url", "meta"),
    [
        (f"1,{B}", B, {"column_1": "1"}),
        (f"{B},website", B, {"column_2": "website"}),
        (f"{A}\tnews", A, {"column_2": "news"}),
        (f"{A},Ann Lee", A, {"column_2": "Ann Lee"}),
        (f"ann.lee,{A}", A, {"column_1": "ann.lee"}),
        (f"address,homepage\n1 High St,{A}", A, {"address": "1 High St"}),
        (f"address,www\n1 High St,{A}", A, {"address": "1 High St"}),
        (f"image_url,domain\n{A},{B}", B, {"image_url": A}),
        (f"website,url\n{A},{B}", B, {"website": A}),
        (f"#,url\n1,{A}", A, {"#": "1"}),
        (f"name,url\n#1 Plumbing,{A}", A, {"name": "#1 Plumbing"}),
        (f",url\n0,{A}", A, {"column_1": "0"}),
        (f"url,tag,tag\n{A},a,b", A, {"tag": "a", "tag_3": "b"}),
        (f"url,a,b\n{A},1", A, {"a": "1", "b": ""}),
        (f"url,job,priority\n{A},baker,007", A, {"job": "baker", "priority": "007"}),
        (f'url,note\n"{A},y","a ""b"",\n\n# c"', f"{A},y", {"note": 'a "b",\n\n# c'}),
        (f'url,note\n{A},"Best" 5" nails', A, {"note": 'Best 5" nails'}),
        (f"url;price, net\n{A},y;1,5", f"{A},y", {"price, net": "1,5"}),
        (f"url\tnote\n{A}\ta\tb", A, {"note": "a", "column_3": "b"}),
    ],
)
def test_columns(content, url, meta):
    assert read(content) == ([Seed(url, meta=meta)], [])


def test_two_columns_that_could_be_the_url_are_not_guessed_between():
    with pytest.raises(InputError, match=r'columns 1 and 3 both hold URLs; in line 2, name the one to crawl "url"'):
        read(f"Redirects\nold_url,code,new_url\n{A},301,{A}2\n")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            {"url": A, "job": "j", "priority": -2, "meta": {"a": [1]}, "refetch": True},
            Seed(A, "j", -2, {"a": [1]}, True),
        ),
        ({"url": A, "job": None, "priority": None, "meta": None, "refetch": None}, Seed(A)),
        ({"url": A, "priority": "3", "refetch": "false"}, Seed(A, priority=3, refetch=False)),
        ({"url": A, "a": 1, "b": 2**70, "meta": {"a": 3}}, Seed(A, meta={"a": 3, "b": 2**70})),
        ({"url": A, "priority": 2.0, "score": float("nan")}, Seed(A, priority=2, meta={"score": None})),
        ({"site": B, "URL": A}, Seed(A, meta={"site": B})),
        ({"url": A, "note": "a\u2028b"}, Seed(A, meta={"note": "a\u2028b"})),
    ],
)
def test_json_lines(fields, expected):
    assert read(json.dumps(fields, ensure_ascii=False)) == ([expected], [])


@pytest.mark.parametrize("content", ["", "\n\n", "# nothing\n", "url\n", "url,name\n", "name;website\n", "\ufeff"])
def test_no_seeds(content):
    assert read(content) == ([], [])
