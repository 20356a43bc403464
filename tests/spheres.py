"""Panoramas and depth maps as files."""

import io

import cv2
import numpy as np
import OpenEXR


def exr(**channels):
    buffer = io.BytesIO()
    planes = {name: np.ascontiguousarray(plane) for name, plane in channels.items()}
    OpenEXR.File({}, planes).write(buffer)
    return buffer.getvalue()


def radiance(light):
    return cv2.imencode(".hdr", light[..., ::-1].astype(np.float32))[1].tobytes()


def png16(values):
    return cv2.imencode(".png", np.asarray(values, np.uint16))[1].tobytes()


def gpano(sphere, size, corner, projection="equirectangular"):
    names = "FullPanoWidth FullPanoHeight CroppedAreaImageWidth CroppedAreaImageHeight"
    names += " CroppedAreaLeft CroppedAreaTop"
    fields = zip(names.split(), (*sphere, *size, *corner), strict=True)
    tags = "".join(f"<GPano:{name}Pixels>{value}</GPano:{name}Pixels>" for name, value in fields)
    return f"<x GPano:ProjectionType='{projection}'>{tags}</x>".encode()
