_base_: [../configs/_base_/retinanet.yaml, detection.yaml]
