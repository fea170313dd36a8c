"""The reference for picture_spec.lua.

Reads each picture in FOLDER/saved with Pillow, and writes pictures of every kind into FOLDER/made. The pixels of each go
beside it, as NAME.npy. Kinds that Pillow cannot write are put together here, and Pillow confirms them where it can.
"""
import io
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

saved, made = Path(sys.argv[1], "saved"), Path(sys.argv[1], "made")
random = np.random.default_rng(14)
HEIGHT, WIDTH = 11, 13


def pixels_of(data, mode=None):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    pixels = np.asarray(image.convert(mode) if mode else image)
    if image.mode == "1" and not mode:
        return pixels.view("u1") != 0
    return pixels.astype("u2") if pixels.itemsize > 1 else pixels


def keep(name, data, pixels):
    (made / name).write_bytes(data)
    np.save(made / f"{name}.npy", pixels)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def row_bytes(row, depth):
    if depth == 16:
        return row.astype(">u2").tobytes()
    return np.packbits(np.unpackbits(row.astype("u1").reshape(-1, 1), axis=1)[:, 8 - depth:]).tobytes()


def png(samples, colour_type, depth, interlaced=False, chunks=b"", size=None):
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    passes = [samples[y::down, x::across] for y, x, down, across in adam7] if interlaced else [samples]
    data = zlib.compress(b"".join(b"\0" + row_bytes(row, depth) for part in passes for row in part))
    header = struct.pack(">IIBBBBB", *(size or samples.shape[1::-1]), depth, colour_type, 0, 0, interlaced)
    return (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunks + chunk(b"IDAT", data[:9])
            + chunk(b"IDAT", data[9:]) + chunk(b"IEND", b""))


def make_png(kind, colour_type, channels, depth, interlaced, keyed):
    top = 2**depth - 1
    samples = random.integers(0, top + 1, (HEIGHT, WIDTH, channels))
    chunks = chunk(b"gAMA", struct.pack(">I", 100000))
    if kind == "palette":
        palette = random.integers(0, 256, (top + 1, 4), "u1")
        palette[-1, 3] = 255
        chunks += chunk(b"PLTE", palette[:, :3].tobytes()) + keyed * chunk(b"tRNS", palette[:-1, 3].tobytes())
        pixels = palette[samples[..., 0], :3 + keyed]
    else:
        pixels = samples
        if keyed:
            chunks += chunk(b"tRNS", samples[0, 0].astype(">u2").tobytes())
            pixels = np.dstack([samples, top * (samples != samples[0, 0]).any(axis=2)])
        pixels = pixels.astype("u2") if depth == 16 else (pixels * (255 // top)).astype("u1")
    data = png(samples, colour_type, depth, interlaced, chunks)
    mode, pixels = [None, "LA", "RGB", "RGBA"][pixels.shape[2] - 1], pixels.squeeze()
    if depth == 1 and not mode:
        pixels = pixels != 0
    # Pillow keeps only the high bytes of 16-bit colour, and so is asked about a transparent colour at 8 bits only.
    if not keyed or depth == 8 or kind == "palette":
        assert np.array_equal(pixels_of(data, mode), pixels >> 8 if depth == 16 and mode else pixels), (kind, depth)
    keep(f"{kind}-{depth}{'-interlaced' * interlaced}{'-keyed' * keyed}.png", data, pixels)


def make_pngs():
    for kind, colour_type, channels, depths in [("grey", 0, 1, [1, 2, 4, 8, 16]), ("rgb", 2, 3, [8, 16]),
                                                ("palette", 3, 1, [1, 2, 4, 8]), ("grey-alpha", 4, 2, [8, 16]),
                                                ("rgba", 6, 4, [8, 16])]:
        for depth in depths:
            for interlaced in False, True:
                for keyed in [False, True][:1 + (colour_type < 4)]:
                    make_png(kind, colour_type, channels, depth, interlaced, keyed)

    grey = random.integers(0, 256, (HEIGHT, WIDTH), "u1")
    notes = chunk(b"iCCP", b"wrong\0\0profile") + chunk(b"zTXt", b"k\0\0" + zlib.compress(bytes(10 << 20), 1))
    keep("annotated.png", png(grey, 0, 8, chunks=notes + chunk(b"prVt", b"x")) + b"trailing", grey)
    blank = np.zeros((1000, 1000), "u1")
    keep("blank.png", png(blank, 0, 8), blank)
    (made / "hollow").write_bytes(png(grey, 0, 8, size=(30000, 30000)))
    (made / "huge").write_bytes(png(grey, 0, 1, size=(40000, 40000)) + bytes(200000))
    (made / "wide").write_bytes(png(grey, 0, 1, size=(1000001, 1)) + bytes(200))
    (made / "short").write_bytes(png(grey, 0, 8, size=(WIDTH, HEIGHT + 1)))
    (made / "long").write_bytes(png(grey, 0, 8, size=(WIDTH, HEIGHT - 1)))


def encoded(image, kind, **options):
    data = io.BytesIO()
    image.save(data, kind, **options)
    return data.getvalue()


def make_jpegs():
    photo = Image.fromarray(random.integers(0, 256, (21, 35, 4), "u1"), "CMYK")
    for mode in "L", "RGB", "CMYK":
        image = photo if mode == "CMYK" else Image.merge(mode, photo.split()[:len(mode)])
        cases = {"plain": {}, "progressive": {"progressive": True}, "full": {"subsampling": 0, "optimize": True}}
        for orientation in range(1, 9):
            order = "<>"[orientation % 2]
            entries = struct.pack(order + "IH" + "HHIHH" * 2 + "I", 8, 2, 256, 3, 1, 35, 0, 274, 3, 1, orientation, 0, 0)
            cases[f"turned-{orientation}"] = {"exif": b"Exif\0\0" + (b"II*\0" if order == "<" else b"MM\0*") + entries}
        for name, options in cases.items():
            data = encoded(image, "JPEG", **options)
            keep(f"{mode}-{name}.jpg", data, pixels_of(data, "RGB" if mode == "CMYK" else None))
    data = encoded(Image.new("L", (1000, 1000)), "JPEG", progressive=True)
    keep("blank.jpg", data, pixels_of(data))


def make_netpbms():
    for magic, extension, tops in [(1, "pbm", [1]), (2, "pgm", [1, 15, 255, 256, 65535]), (3, "ppm", [100, 255, 1023])]:
        for top in tops:
            samples = random.integers(0, top + 1, (HEIGHT, WIDTH, 3)[:2 + (magic == 3)])
            header = f"\n# a note\n{WIDTH} {HEIGHT}\n" + f"{top}\n" * (magic > 1)
            text = "".join(" ".join(map(str, row.flat)) + "\n" for row in samples)
            binary = b"".join(row_bytes(row, 1 if magic == 1 else 8 if top < 256 else 16) for row in samples)
            pixels = samples == 0 if magic == 1 else samples.astype("u1" if top < 256 else "u2")
            for form, data in [("plain", f"P{magic}{header}{text}".encode()),
                               ("binary", f"P{magic + 3}{header}".encode() + binary)]:
                # Pillow stretches samples to its own range.
                stretch = 1 if magic == 1 else (65535 if magic == 2 and top > 255 else 255) / top
                assert abs(pixels_of(data) - pixels * float(stretch)).max() <= 0.51, (form, top)
                keep(f"{form}-{top}.{extension}", data, pixels)


for path in list(saved.iterdir()):
    np.save(f"{path}.npy", pixels_of(path.read_bytes()))
make_pngs()
make_jpegs()
make_netpbms()
