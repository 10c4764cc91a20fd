"""From a file or DICOM series to a Volume in LPS millimetres."""
