-- Review marks of format 1. This file never changes.
PRAGMA user_version = 1;
CREATE TABLE marks (
    task, scene, frame, side, class_name, geometry, verdict, note, file, row, marked_at,
    PRIMARY KEY (task, scene, frame, side, class_name, geometry)
);
INSERT INTO marks VALUES
    ('boxes', 'town', '1', 'label', 'car',
     'x=10.0000 y=2.0000 z=1.0000 length=4.0000 width=2.0000 height=2.0000 yaw=0.0000',
     'label error', 'behind the bus', 'labels/boxes.csv', 1, '2027-01-02T09:00:00+00:00'),
    ('polylines', 'town', '1', 'prediction', 'divider',
     'start_x=5.0000 start_y=1.0000 end_x=15.0000 end_y=1.0000 length=10.0000 score=0.8000',
     'not important', '', 'new/map.csv', 1, '2027-01-02T09:01:00+00:00'),
    ('images', 'town', '1', 'prediction', 'car',
     'left=10.0000 top=20.0000 right=40.0000 bottom=60.0000 score=0.7000',
     'model error', '', 'new/images.json', 1, '2027-01-02T09:02:00+00:00');
