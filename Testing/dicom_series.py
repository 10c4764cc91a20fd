"""Writes volumes as DICOM series, the way scanners and archives do."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, ExplicitVRLittleEndian, generate_uid

from innerear.core.geometry import affine_of, transform
from innerear.scan.volume import Volume


def noise(seed=0, shape=(24, 10, 12), spacing=(0.5, 0.4, 0.625)):
    """A tiny volume in which every slice differs."""
    voxels = np.random.default_rng(seed).integers(-1000, 2000, shape, dtype=np.int16)
    return Volume(voxels, affine_of(np.diag(spacing), (-3, 7, 20)))


def moved(volume, offset):
    return Volume(volume.voxels, affine_of(np.eye(3), offset) @ volume.affine)


def assert_same(read, volume, grey=0):
    assert read.affine == pytest.approx(volume.affine, abs=1e-3)
    assert np.abs(read.voxels - volume.voxels).max() <= grey


def write_series(folder, volume, planes=None, edit=None, **tags):
    """Files have no extension, and their names say nothing of their order.

    A tag's value may be a function of the plane's index. `edit` gets each dataset just before it is saved.
    """
    folder.mkdir(parents=True, exist_ok=True)
    series, paths = generate_uid(), []
    for plane in range(len(volume.voxels)) if planes is None else planes:
        file = pydicom.Dataset()
        file.file_meta = pydicom.dataset.FileMetaDataset()
        file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        directions = (volume.affine[:3, :2] / volume.spacing[:2]).T.ravel()
        defaults = {
            "SOPClassUID": CTImageStorage,
            "SOPInstanceUID": generate_uid(),
            "SeriesInstanceUID": series,
            "SeriesNumber": 2,
            "Modality": "CT",
            "PatientName": "Secret^Name",
            "PatientID": "secret-id",
            "ImagePositionPatient": transform(volume.affine, (0, 0, plane)).round(5).tolist(),
            "ImageOrientationPatient": directions.round(7).tolist(),
            "PixelSpacing": volume.spacing[1::-1].round(6).tolist(),
            "SliceThickness": round(volume.spacing[2], 3),
            "RescaleIntercept": -1024,
            "RescaleSlope": 1,
        }
        file.update(defaults | {tag: value(plane) if callable(value) else value for tag, value in tags.items()})
        file.set_pixel_data((volume.voxels[plane] + 1024).astype("u2"), "MONOCHROME2", 16)
        if edit:
            edit(file)
        paths.append(folder / file.SOPInstanceUID[-12:])
        file.save_as(paths[-1], enforce_file_format=True)
    return paths


def compress(path, compressor):
    """Re-encodes one file's pixels and leaves its header as it is."""
    file = pydicom.dcmread(path)
    writer = sitk.ImageFileWriter()
    writer.SetImageIO("GDCMImageIO")
    writer.SetFileName(str(path))
    writer.UseCompressionOn()
    writer.SetCompressor(compressor)
    writer.Execute(sitk.GetImageFromArray(file.pixel_array))
    encoded = pydicom.dcmread(path)
    assert encoded.file_meta.TransferSyntaxUID.is_compressed
    file.file_meta.TransferSyntaxUID = encoded.file_meta.TransferSyntaxUID
    file["PixelData"] = encoded["PixelData"]
    file.save_as(path, enforce_file_format=True)


def merge_into_enhanced(paths):
    """Replaces classic files by one enhanced multi-frame file, with its frames in the order given."""

    def group(**sequences):
        items = pydicom.Dataset()
        for name, tags in sequences.items():
            item = pydicom.Dataset()
            item.update(tags)
            setattr(items, name, [item])
        return items

    def take(file, *tags):
        return {tag: file.pop(tag).value for tag in tags}

    files = [pydicom.dcmread(path) for path in paths]
    pixels = np.stack([file.pixel_array for file in files])
    merged = files[0]
    merged.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence=take(file, "ImagePositionPatient"),
            PixelValueTransformationSequence=take(file, "RescaleSlope", "RescaleIntercept"),
        )
        for file in files
    ]
    merged.SharedFunctionalGroupsSequence = [
        group(
            PlaneOrientationSequence=take(merged, "ImageOrientationPatient"),
            PixelMeasuresSequence=take(merged, "PixelSpacing", "SliceThickness"),
        )
    ]
    merged.SOPClassUID = merged.file_meta.MediaStorageSOPClassUID = EnhancedCTImageStorage
    merged.set_pixel_data(pixels, "MONOCHROME2", 16)
    for path in paths:
        path.unlink()
    merged.save_as(paths[0], enforce_file_format=True)
    return paths[0]
