"""Tiny simulated stand-ins for the files that the manual's examples name.

`FILES` has the makers that each page needs. A maker writes into the current folder.
"""

import functools
from pathlib import Path

import av
import numpy as np
import pandas as pd
import PIL.Image
from pylibCZIrw import czi

import vivoseg
from ct_files import save_scan
from examples import example
from vivoseg import Roi
from vivoseg.echo.shapes import outline_of
from vivoseg.validation.larvae import simulate_view
from vivoseg.validation.marrow import simulate_marrow
from vivoseg.validation.ventricle import Heart, beating

FISH = [f"fish{number}" for number in range(1, 5)]


def _at(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def _write(path, image):
    vivoseg.write(image, _at(path))


def _sheet(path, **columns):
    table = pd.DataFrame(columns)
    (table.to_excel if path.endswith(".xlsx") else table.to_csv)(_at(path), index=False)


def _box(left, top, right, bottom):
    return Roi("area", ([(left, top), (right, top), (right, bottom), (left, bottom)],))


@functools.cache
def _vessels(seed=1, shape=(12, 64, 64)):
    return vivoseg.make_phantom(shape=shape, diameters=(4, 10), seed=seed)


def _czi(path, scenes=1):
    planes = _vessels().image.volume
    with czi.create_czi(str(_at(path))) as file:
        for scene, channel, z in np.ndindex(scenes, 2, len(planes)):
            file.write(planes[z], (100 * scene, 0), {"C": channel, "Z": z}, scene=scene)
        file.write_metadata(scale_x=1e-6, scale_y=1e-6, scale_z=2e-6)


def stacks():
    for seed, name in enumerate(FISH[:2]):
        _write(f"raw/{name}.tif", _vessels(seed).image)
        vivoseg.write_rois([_box(4, 4, 60, 60)], _at(f"rois/{name}.roi"))
    _sheet("fish.xlsx", file=FISH[:2], genotype=["WT", "mutant"])


def one_stack():
    _czi("fish1.czi")
    _write("fish.tif", _vessels().image)
    _write("crop.tif", _vessels(shape=(64, 64)).image)
    _write("crop_labels.tif", _vessels(shape=(64, 64)).mask)
    _write("fish1_mask.tif", _vessels().mask)
    _write("brain_atlas.tif", _vessels().mask.like(np.indices((12, 64, 64), np.uint8)[1] // 32 + 1))
    shipped = Path(vivoseg.__file__).parent / "learning/deep/shipped/vessels.vivoseg"
    Path("mine.vivoseg").write_bytes(shipped.read_bytes())


def series():
    for path in ("fish1.czi", "experiment/fish1.czi"):
        _czi(path, scenes=2)


def labelled_images():
    for seed, name in enumerate(FISH):
        _write(f"images/{name}.tif", _vessels(seed, (64, 64)).image)
        _write(f"masks/{name}.tif", _vessels(seed, (64, 64)).mask)
    _write("new_images/fish9.tif", _vessels(9, (64, 64)).image)


def measurements():
    tube = vivoseg.make_phantom(kind="tubes", shape=(96, 96), diameters=10, cnr=3)
    line = Roi("line", ([(16, 28), (16, 68)],), name="across")
    for path, image in {
        "stacks/fish1.tif": tube.image,
        "fish1.tif": tube.image,
        "labels/fish1.tif": tube.mask,
    }.items():
        _write(path, image)
    for path in ("rois/fish1.zip", "fish1.zip"):
        vivoseg.write_rois([line], _at(path))
    _sheet("diameters.csv", line=["across"], diameter=[10])
    vivoseg.tune(tube.image, reference=tube.mask).parameters.save(Path("tuned.json"))

    values = np.random.default_rng(0).normal(50, 5, (4, len(FISH)))
    _sheet("raters.xlsx", fish=FISH, first=values[0], second=values[0] + values[1] / 20)
    _sheet("results/summary.csv", name=FISH, ef_percent=values[1], vessel_volume_um3=values[2])
    for name, diameters in zip(FISH, values / 5, strict=True):
        _sheet(f"results/{name}_segments.csv", diameter_um=diameters)


def groups():
    _sheet("fish.csv", file=FISH, animal=FISH, group=["control", "treated"] * 2, fps=24)
    _sheet("manual.csv", name=FISH, ef_percent=[58, 41, 63, 35])


def _marrows():
    for seed, name in enumerate(FISH[:3]):
        marrow = simulate_marrow((12, 80, 80), seed=seed, cells=6, debris=3)
        _write(f"raw/{name}.tif", marrow.image)
        yield name, marrow
    _sheet("mice.csv", file=FISH[:3], animal=["a", "b", "c"])


def segmented_marrows():
    tables = []
    for name, marrow in _marrows():
        for folder, image in {"cells": marrow.labels, "bone": marrow.bone, "vessels": marrow.vessel}.items():
            _write(f"{folder}/{name}_labels.tif", image)
        marrow.objects[["label", "class"]].to_csv(f"cells/{name}_classes.csv", index=False)
        features = vivoseg.measure_objects(marrow.image, labels=marrow.labels, channel=1).features
        tables.append(features.assign(**{"class": marrow.objects["class"]}))
    vivoseg.train_classifier(tables).classifier.save(Path("dye.json"))


def clicked_marrows():
    for name, marrow in _marrows():
        clicks = [
            Roi("points", ([(row.x_um, row.y_um)],), kind, slice=round(row.z_um / 2))
            for row, kind in zip(marrow.objects.itertuples(), marrow.objects["class"], strict=True)
        ]
        vivoseg.write_rois(clicks, _at(f"clicks/{name}.zip"))
        on_vessel = np.argwhere(np.asarray(marrow.vessel))[::400]
        clicks = [Roi("points", ([(x, y)],), "sinusoid", slice=int(z)) for z, y, x in on_vessel]
        vivoseg.write_rois(clicks, _at(f"vessel_clicks/{name}.zip"))
        vivoseg.write_rois([_box(8, 0, 72, 80)], _at(f"cavity/{name}.roi"))


def _avi(path, frames):
    with av.open(str(_at(path)), "w") as container:
        stream = container.add_stream("ffv1", 24, width=48, height=48, pix_fmt="gray")
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())


def heart_videos():
    """Without speckle, so that a few steps of training suffice."""
    for name, ef in zip(FISH, (60, 40, 64, 36), strict=True):
        heart = beating(Heart(ef, fps=24, phase=0.7), (24, 48, 48), (0.05, 0.05), cnr=None)
        outlines = [
            Roi("area", (outline_of(heart.mask.volume[t])[0],), stack_position=t) for t in range(0, 24, 2)
        ]
        for folder in ("outlined", "videos"):
            _avi(f"{folder}/{name}.avi", heart.image.volume)
        vivoseg.write_rois(outlines, _at(f"rois/{name}.zip"))
    _avi("fish1.avi", heart.image.volume)
    vivoseg.write_rois(outlines[:1], "fish1.roi")
    _write("exported/frame.png", example("masks-from-tracings", None)[0][0])


def scans():
    chest = vivoseg.make_phantom(kind="chest", shape=(40, 48, 64), spacing=1.75)
    for folder in ("scans/scan1", "data/case1/dcm"):
        save_scan(Path(folder), chest.image)
    for folder, value in (("mask", 3), ("airway", 4)):
        for z, plane in enumerate(np.asarray(chest.labels) == value):
            PIL.Image.fromarray(plane * np.uint8(255)).save(_at(f"data/case1/{folder}/{z}.jpg"), quality=95)
    for shift, folder in enumerate(("truth", "teamA", "teamB", "teamC")):
        _write(f"{folder}/scan1.tif", chest.mask.like(np.roll(chest.mask, shift, 2)))


def larvae():
    def view(phenotype, seed):
        return vivoseg.Image(simulate_view(phenotype, "sagittal", seed, (64, 320)).image)

    tables = []
    for phenotype in ("wild-type", "rx3"):
        for seed in range(3):
            _write(f"examples/{phenotype}/{phenotype}_{'abc'[seed]}.tif", image := view(phenotype, seed))
            tables.append(vivoseg.measure_larvae(image).larvae.assign(**{"class": phenotype}))
    vivoseg.train_classifier(pd.concat(tables)).classifier.save(Path("phenotypes.json"))
    for folder in ("plate", "camera"):
        _write(f"{folder}/fish1.tif", view("rx3", 9))


FILES = {
    "README": (stacks, one_stack),
    "batch": (stacks,),
    "classifiers": (clicked_marrows,),
    "echo": (heart_videos, groups),
    "fiji": (stacks, one_stack),
    "formats": (series,),
    "larva": (larvae,),
    "lung": (scans,),
    "measuring-vessels": (one_stack,),
    "networks": (labelled_images,),
    "niche": (segmented_marrows,),
    "validation": (measurements, groups),
    "vessels": (stacks, one_stack),
}


def make_files(page):
    for make in FILES.get(page, ()):
        make()
