"""Pillow's side of pictures.lua. Answers each line, "load PATH" or "save PATH", with the processor seconds it took."""
import sys
import time

import numpy as np
from PIL import Image

pixels = None
for line in sys.stdin:
    action, path = line.rstrip("\n").split(" ", 1)
    start = time.process_time()
    if action == "load":
        pixels = np.asarray(Image.open(path))
    else:
        Image.fromarray(pixels).save(path, quality=90)
    print(time.process_time() - start, flush=True)
