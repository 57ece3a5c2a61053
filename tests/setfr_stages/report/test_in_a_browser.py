"""Every page as a reader gets it: wide, narrow and printed."""

FAULTY = """<p style="width:500px">wide</p><p style="font-size:7px">tiny</p><img src="data:," width="9" height="9">
<div style="overflow:auto;white-space:nowrap;width:50px">scrolled out of sight</div>
<details><summary>Title</summary>folded</details>"""


def test_the_browser_sees_each_kind_of_fault(look, write):
    seen = look(write("faulty.html", FAULTY))
    assert [fault.partition(": ")[2] for fault in seen.faults if "390" in fault] == [
        "<p> wide: runs over the edge",
        "<p> tiny: is set in 7.0 px",
        "<img> : does not load",
        "<div> scrolled out of sight: holds more than fits",
    ]
    assert seen.prints("Title") and not seen.prints("folded")
