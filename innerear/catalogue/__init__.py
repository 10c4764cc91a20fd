"""One table each of the landmarks, structures, measurements and malformations that InnerEar knows."""
