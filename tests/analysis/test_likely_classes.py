from bevlens.metrics.data.class_names import likely_meant


def test_of_the_kinds_of_vehicle_only_the_regular_one_is_taken_for_a_car():
    assert likely_meant("car", ["LARGE_VEHICLE", "REGULAR_VEHICLE", "RAILED_VEHICLE"]) == "REGULAR_VEHICLE"
    assert likely_meant("Vehicle", ["bus", "car"]) == "car"
    assert likely_meant("construction_vehicle", ["bus", "car"]) is None
