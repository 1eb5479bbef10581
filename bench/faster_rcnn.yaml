_base_: [../configs/_base_/faster_rcnn.yaml, detection.yaml]
