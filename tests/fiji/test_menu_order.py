import re

from vivoseg.fiji.menu_order import MENU_JAR, menu_jar_entries
from vivoseg.fiji.shipped import all_files


def test_every_placed_item_is_taken_over_by_a_script():
    files, entries = all_files(), menu_jar_entries()
    items = re.findall(r'(.+), "(.+)", .+"JAR:(.+)"', entries["plugins.config"].decode())
    assert MENU_JAR in files and items[0][1] == "Segment Vessels (VivoSeg)"
    for menu, label, macro in items:
        assert f"scripts/{menu.replace('>', '/')}/{label.replace(' ', '_')}.py" in files
        assert label.encode() in entries[macro]
