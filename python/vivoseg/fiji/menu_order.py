"""Puts the workflows, and in each its main commands, at the top of Fiji's menu.

Fiji sorts scripts by name, and a script can state no weight. But ImageJ first makes the items that a
plugin's `plugins.config` lists, in that order, and a script with the same label then takes the item over.
The remaining scripts follow below a line.
"""

from vivoseg.core.catalog import GROUPS
from vivoseg.fiji.dialogs import label_of

# ImageJ reads only jars with an underscore in their name.
MENU_JAR = "plugins/vivoseg_menus.jar"
_AT_THE_TOP = ("Vessels", "Niche", "Echo", "Lung", "Larva", "Learning")


def menu_jar_entries() -> dict[str, bytes]:
    entries, lines = {}, []
    for group in _AT_THE_TOP:
        for name in GROUPS[group]:
            label, macro = label_of(name), f"vivoseg_menus/{name}.ijm"
            lines.append(f'Plugins>VivoSeg>{group}, "{label}", ij.plugin.Macro_Runner("JAR:{macro}")\n')
            # Fiji's search bar lists this entry beside the script, so it must do the same.
            entries[macro] = f'doCommand("{label}");\n'.encode()
    return entries | {"plugins.config": "".join(lines).encode()}
