"""A DICOM file's pixels as they are stored. No tag plays a part but those that describe them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.dataset import FileMetaDataset

from ..core.errors import InputError
from .files import UnreadableError, damaged, reading
from .headers import DicomFrame, read_dataset, value_of
from .itk import calling_itk, scratch_folder, voxels_of

_TAGS = (
    "SamplesPerPixel BitsAllocated BitsStored PixelRepresentation PixelPaddingValue PixelPaddingRangeLimit "
    "NumberOfFrames PixelData"
)
# RLE, JPEG, JPEG-LS and JPEG 2000: what the GDCM library inside ITK decodes.
_CODECS = ("1.2.840.10008.1.2.5", *(f"1.2.840.10008.1.2.4.{end}" for end in (50, 51, 57, 70, 80, 81, 90, 91)))
# For a file that does not name its codec: how each one's data begins.
_CODEC_MARKERS = {
    b"\xff\x4f\xff\x51": uid.JPEG2000,
    b"\xff\xd8\xff\xf7": uid.JPEGLSLossless,
    b"\xff\xd8\xff": uid.JPEGLosslessSV1,
}


@dataclass(frozen=True)
class StoredPixels:
    planes: np.ndarray  # indexed [frame, row, column]
    unused_bits: int  # the high bits of each value, which may hold anything
    padding: tuple[int, int] | None  # the lowest and highest value that the file declares to be padding

    def values(self, index: int) -> np.ndarray:
        plane = self.planes[index]
        return (plane << self.unused_bits) >> self.unused_bits if self.unused_bits else plane

    def is_padding(self, index: int) -> np.ndarray:
        """A padding value that real pixels can have too, such as that of water, counts only from the edges inwards."""
        assert self.padding
        low, high = self.padding
        values, raw = self.values(index), self.planes[index]
        declared = ((values >= low) & (values <= high)) | ((raw >= low) & (raw <= high))
        real = values[~declared]
        if not real.size or high < real.min() or low > real.max():
            return declared
        from_left, from_right = (np.logical_and.accumulate(declared[:, ::way], axis=1)[:, ::way] for way in (1, -1))
        return from_left | from_right


def read_pixels(frame: DicomFrame, frame_count: int) -> StoredPixels:
    """All the planes in a slice's file, which has at least `frame_count` of them."""
    with reading(frame.path), read_dataset(frame.opener, _TAGS.split(), pixels=True) as file:
        if value_of(file, "SamplesPerPixel") in (3, 4):
            raise InputError("The series holds colour pictures. Give the CT itself.")
        bits, data = value_of(file, "BitsAllocated"), value_of(file, "PixelData")
        if not data or not isinstance(bits, int):
            raise damaged(frame.path)
        if bits not in (8, 16, 32):
            raise UnreadableError(f"{frame.path} has {bits} bits per pixel, which is not supported. Export it again.")
        used_bits = value_of(file, "BitsStored")
        used_bits = used_bits if used_bits in range(8, bits) else bits
        dtype = np.dtype(f"{'i' if value_of(file, 'PixelRepresentation') == 1 else 'u'}{bits // 8}")
        syntax = uid.UID(str(value_of(file.file_meta, "TransferSyntaxUID") or ""))
        columns, rows = frame.layout.size
        if file["PixelData"].is_undefined_length or _is_encapsulated(data, frame_count * rows * columns * bits // 8):
            count = max(frame_count, _whole_number(value_of(file, "NumberOfFrames")) or 1)
            planes = _decompress(frame, _codec(frame, syntax, data), data, count, dtype, used_bits)
        else:
            is_big_endian = syntax == uid.ExplicitVRBigEndian or (not syntax and file.is_little_endian is False)
            planes = np.frombuffer(
                data, dtype.newbyteorder(">" if is_big_endian else "<"), frame_count * rows * columns
            )
        return StoredPixels(planes.reshape(-1, rows, columns), bits - used_bits, _padding(file, dtype))


def _is_encapsulated(data: bytes, plain_length: int) -> bool:
    return len(data) < plain_length and data.startswith(b"\xfe\xff\x00\xe0")


def _whole_number(value: Any) -> int | None:
    if isinstance(value, bytes) and len(value) == 2:  # a file without value types leaves the sign open
        return int.from_bytes(value, "little")
    return int(value) if isinstance(value, int) else None


def _padding(file: pydicom.Dataset, dtype: np.dtype) -> tuple[int, int] | None:
    value, limit = (_whole_number(value_of(file, tag)) for tag in ("PixelPaddingValue", "PixelPaddingRangeLimit"))
    if value is None:
        return None
    # Writers confuse signed and unsigned here, so the bits are read as the pixels' are.
    ends = np.array([value, value if limit is None else limit]).astype(f"{dtype.kind}2")
    return int(ends.min()), int(ends.max())


def _codec(frame: DicomFrame, syntax: uid.UID, data: bytes) -> uid.UID:
    if syntax in _CODECS:
        return syntax
    if not syntax or syntax in uid.UncompressedTransferSyntaxes:
        for marker, codec in _CODEC_MARKERS.items():
            if marker in data[: 2**16]:
                return codec
    raise UnreadableError(
        f"{frame.path} uses a compression that is not supported ({syntax.name or 'unnamed'}). "
        "Export the series uncompressed."
    )


def _decompress(
    frame: DicomFrame, codec: uid.UID, data: bytes, count: int, dtype: np.dtype, used_bits: int
) -> np.ndarray:
    """GDCM gets a file with the pixels alone. Other tags would make it rescale or invert them, or stop."""
    bare = pydicom.Dataset()
    bare.preamble = bytes(128)
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = codec
    bare.SOPClassUID = bare.file_meta.MediaStorageSOPClassUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.Columns, bare.Rows = frame.layout.size
    bare.NumberOfFrames, bare.SamplesPerPixel, bare.PhotometricInterpretation = count, 1, "MONOCHROME2"
    bare.BitsAllocated, bare.BitsStored, bare.HighBit = dtype.itemsize * 8, used_bits, used_bits - 1
    bare.PixelRepresentation = int(dtype.kind == "i")
    bare.add_new("PixelData", "OB", data)
    bare["PixelData"].is_undefined_length = True
    with calling_itk(), scratch_folder() as folder:
        bare.save_as(folder / "pixels.dcm")
        return voxels_of(sitk.ReadImage(str(folder / "pixels.dcm"), imageIO="GDCMImageIO"))
