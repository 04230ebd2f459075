"""Makes the H.264 videos beside this file, as OpenCV cannot. Needs PyAV: `python make.py`."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

HERE = Path(__file__).parent
EVEN = [40 * index for index in range(30)]


def encode(kind, milliseconds, size=(64, 48), **options):
    """Frame n has the brightness 4n, and a white square in its top-left corner."""
    path = HERE / "unfinished"
    with av.open(str(path), "w", format=kind, options=options) as container:
        stream = container.add_stream("libx264", rate=25, options={"crf": "10"})
        stream.width, stream.height = size
        stream.codec_context.time_base = Fraction(1, 1000)
        for index, stamp in enumerate(milliseconds):
            image = np.full((size[1], size[0], 3), 4 * index, np.uint8)
            image[:16, :16] = 255
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            frame.pts = stamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    data = path.read_bytes()
    path.unlink()
    return data


def turned(data):
    """As a phone held upright marks its video: turn a quarter clockwise."""
    at = data.index(b"tkhd") + 44
    return data[:at] + struct.pack(">6i", 0, 1 << 16, 0, -1 << 16, 0, 0) + data[at + 24 :]


uneven = [0, 40, 80, 200, 240, 500, 540, 580, *range(620, 1100, 40)]
videos = {
    "uneven.mp4": encode("mp4", uneven),
    "uneven.mkv": encode("matroska", uneven),
    "streamable.mp4": encode("mp4", EVEN, movflags="faststart"),
    "trimmed.mp4": encode("mp4", [stamp - 400 for stamp in EVEN]),
    "phone.mov": turned(encode("mov", EVEN[:3])),
    "resized.h264": encode("h264", EVEN[:5]) + encode("h264", EVEN[:5], (128, 96)),
}
for name, data in videos.items():
    (HERE / name).write_bytes(data)

with av.open(str(HERE / "thermal.mkv"), "w") as container:
    stream = container.add_stream("ffv1", 10)
    stream.width, stream.height, stream.pix_fmt = 32, 24, "gray16le"
    for index in range(3):
        counts = np.tile(7936 + index + 8 * np.arange(32, dtype=np.uint16), (24, 1))
        container.mux(stream.encode(av.VideoFrame.from_ndarray(counts, "gray16le")))
    container.mux(stream.encode())
