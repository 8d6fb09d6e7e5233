"""What COCO's JSON files hold. Worker processes import this, so it stays light."""

from msgspec import Struct

from bevlens.metrics.readers.files.json_files import Number

Id = int | float | str


class Detection(Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[Number, Number, Number, Number]
    score: Number = None


class NamedDetection(Detection, gc=False):
    """Some tools add the names that their numbers stand for."""

    file_name: str = ""
    category_name: str = ""


class Annotation(Detection, gc=False):
    id: Id | None = None
    area: Number = None
    iscrowd: float | bool | None = 0


class Image(Struct, gc=False):
    id: Id
    file_name: str = ""
    width: Number = None
    height: Number = None


class Category(Struct):
    id: Id
    name: str = ""
    supercategory: str | None = None

    def __post_init__(self) -> None:
        self.name = self.name.strip()


class DataSet(Struct):
    annotations: list[Annotation]
    images: list[Image] = []
    categories: list[Category] = []
