"""Images to and from the worker, as files of bare planes in ImageJ's order."""

import re

from ij import IJ, CompositeImage, ImagePlus, ImageStack
from ij.measure import Calibration
from ij.process import ByteProcessor, FloatProcessor, ShortProcessor
from java.io import File, FileInputStream, FileOutputStream
from java.nio import ByteBuffer, ByteOrder
from javax.imageio import ImageIO

from vivoseg_fiji.errors import Cancelled, Failure

PIXELS = "pixels"
# The units of vivoseg.core.units, with micro in both its spellings.
_METRIC = re.compile(
    r"(?i)\s*([numc%s]?m|microns?|(nano|micro|milli|centi)?met(er|re)s?)\s*$"
    % ("\xc2\xb5\xce\xbc".decode("utf-8"))
)
_TYPE_OF_DEPTH = {8: "uint8", 16: "uint16", 24: "rgb", 32: "float32"}
_TYPES = {
    "uint8": (1, lambda data: data.duplicate(), ByteProcessor),
    "uint16": (2, lambda data: data.asShortBuffer(), ShortProcessor),
    "float32": (4, lambda data: data.asFloatBuffer(), FloatProcessor),
    "rgb": (4, lambda data: data.asIntBuffer(), None),
}
_SMALL_PLANE_BYTES = 16 << 20
# Java frees such memory late, so one buffer serves all calls; they take turns at the worker.
_shared = ByteBuffer.allocateDirect(_SMALL_PLANE_BYTES)


def unit_of(image):
    """The unit that lengths are taken in. The inches of a photograph's 72 dpi are no scale."""
    calibration = image.getCalibration()
    return calibration.getUnits() if _METRIC.match(calibration.getUnit()) else PIXELS


def _plane_buffers(pixels, type_name):
    """Room for one plane: as bytes, and as pixels."""
    size, view, _ = _TYPES[type_name]
    size *= pixels
    data = _shared.duplicate() if size <= _SMALL_PLANE_BYTES else ByteBuffer.allocate(size)
    data.limit(size)
    return data, view(data.order(ByteOrder.LITTLE_ENDIAN))


def sent(image, folder, caller):
    """Write the pixels, and describe them."""
    stack, calibration = image.getStack(), image.getCalibration()
    type_name = _TYPE_OF_DEPTH[image.getBitDepth()]
    channels, slices, frames = image.getNChannels(), image.getNSlices(), image.getNFrames()
    data, pixels = _plane_buffers(image.getWidth() * image.getHeight(), type_name)
    target = File.createTempFile("image", ".raw", folder)
    channel = FileOutputStream(target).getChannel()
    try:
        for plane in range(1, stack.getSize() + 1):
            if caller.escaped():
                raise Cancelled
            if stack.isVirtual():
                IJ.showProgress(plane - 1, stack.getSize())
            pixels.rewind()
            pixels.put(stack.getProcessor(plane).getPixels() if stack.isVirtual() else stack.getPixels(plane))
            data.rewind()
            while data.hasRemaining():
                channel.write(data)
    finally:
        channel.close()
    linear = type_name == "uint16" and calibration.getFunction() == Calibration.STRAIGHT_LINE
    return {
        "pixels": target.getPath(),
        "title": image.getTitle(),
        "type": type_name,
        "shape": [frames, slices, channels, image.getHeight(), image.getWidth()],
        "steps": {
            "Z": [calibration.pixelDepth, calibration.getZUnit()],
            "Y": [calibration.pixelHeight, calibration.getYUnit()],
            "X": [calibration.pixelWidth, calibration.getXUnit()],
        },
        "interval": [calibration.frameInterval, calibration.getTimeUnit()],
        "labels": [stack.getShortSliceLabel(plane + 1) for plane in range(channels)],
        "line": list(calibration.getCoefficients()) if linear else None,
    }


def received(result):
    """The image that the worker describes."""
    if result["kind"] == "figure":
        return ImagePlus(result["title"], ImageIO.read(File(result["path"])))
    frames, slices, channels, height, width = result["shape"]
    data, pixels = _plane_buffers(width * height, result["type"])
    stack, names = ImageStack(width, height), result["labels"]
    channel = FileInputStream(result["pixels"]).getChannel()
    try:
        for plane in range(frames * slices * channels):
            data.rewind()
            while data.hasRemaining():
                if channel.read(data) < 0:
                    raise Failure("The pixels of %s are incomplete." % result["title"])
            processor = _TYPES[result["type"]][2](width, height)
            pixels.rewind()
            pixels.get(processor.getPixels())
            stack.addSlice(names[plane % channels] if names else None, processor.getPixels())
    finally:
        channel.close()
    image = ImagePlus(result["title"], stack)
    image.setDimensions(channels, slices, frames)
    image.setOpenAsHyperStack(sum(size > 1 for size in (channels, slices, frames)) > 1)
    if 1 < channels <= CompositeImage.MAX_CHANNELS:
        image = CompositeImage(image, CompositeImage.COMPOSITE)
        for index in range(channels, 0, -1):
            image.setPositionWithoutUpdate(index, 1, 1)
            image.setDisplayRange(*result["range"])
    else:
        image.setDisplayRange(*result["range"])
    calibration = image.getCalibration()
    calibration.pixelDepth, calibration.pixelHeight, calibration.pixelWidth = result["spacing"]
    calibration.setUnit(result["unit"])
    calibration.frameInterval = result["interval"] or 0
    if result["signed"]:
        calibration.setSigned16BitCalibration()
    return image
