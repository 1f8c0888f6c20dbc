"""The peer of hog_svm.py: the paper's search in OpenCV 4, over the named images, once a line read.

It does no preprocessing, and its weights accept no window, so it has nothing to group.
"""

import sys

import cv2
import numpy as np

SIZE = (550, 317)

images = [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in sys.argv[1:]]
hog = cv2.HOGDescriptor((208, 48), (16, 16), (8, 8), (8, 8), 9)
hog.setSVMDetector(np.full(hog.getDescriptorSize() + 1, -0.01, np.float32))
for _ in sys.stdin:
    for image in images:
        small = cv2.resize(image, SIZE)
        for angle_deg in range(0, 180, 10):
            turn = cv2.getRotationMatrix2D((SIZE[0] / 2, SIZE[1] / 2), angle_deg, 1)
            hog.detectMultiScale(cv2.warpAffine(small, turn, SIZE), winStride=(8, 8), scale=1.05)
    print(flush=True)
