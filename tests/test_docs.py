import re

import pytest

from tests.manual import PAGES, ROOT
from tonearm_server.cli.commands import tonearm as command_group
from tonearm_server.faults import Reason
from tonearm_server.runtime.interception import STATUS_CODES


def test_every_reason_is_listed_with_its_status_code():
    listed = re.findall(
        r"^\| `(\w+)` \| (\w+) \|", (ROOT / "docs/api.md").read_text(), re.MULTILINE
    )
    assert dict(listed) == {reason: STATUS_CODES[reason].name for reason in Reason}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_take_the_options_shown(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings
            ]
    for name, rest in re.findall(
        r"(?:[`$|] ?|^|bin/)tonearm ([a-z]+)([^`|\n]*)", text, re.MULTILINE
    ):
        known = {option for one in command_group.commands[name].params for option in one.opts}
        assert set(re.findall(r"--[a-z0-9-]+", rest)) <= known | {"--help"}, name + rest
