import pytest

from crawlstream.crawl.output import Marker
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.options import JobOptions


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz"])
def test_a_crawl_writes_in_place_only_over_its_own_unfinished_pages(tmp_path, name):
    def written_aside(job, state="state", pages=1):
        spec = JobSpec(job, JobOptions())
        with Marker(tmp_path / state, spec).open_file(str(tmp_path / name)) as file:
            file.write([b'{"schema":1,"id":"%s-0-1","job":"%s"}' % (spec.id.hex().encode(), b"x" * 99)] * pages)
            return file.aside

    assert not written_aside("a") and not written_aside("a")
    assert written_aside("b") and written_aside("a", "another state")
    (tmp_path / name).unlink()
    assert not written_aside("b") and written_aside("a")
