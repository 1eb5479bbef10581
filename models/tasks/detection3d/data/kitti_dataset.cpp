#include <ATen/ATen.h>

#include "models/data/pickle_file.h"
#include "models/image/decode.h"
#include "models/image/image_files.h"
#include "models/tasks/detection3d/data/frames.h"
#include "models/tasks/detection3d/data/kitti_files.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/parts.h"
#include "runtime/core/text.h"

namespace keel::detection3d {
namespace {

// Most of KITTI's images have this size, and the rest are within 20 pixels of it.
constexpr Size kUsualImage{375, 1242};

// The folders of `data_prefix`. Any that it leaves out are beside the folder of point clouds.
struct Folders {
  Folders(const Options& prefixes, fs::path data_root)
      : root(std::move(data_root)),
        names_images(prefixes.has("img")),
        clouds(root / expand_home(prefixes.get_or<std::string>("pts", "training/velodyne"))) {
    const auto beside = [&](std::string_view key, const char* name) {
      const auto given = prefixes.find<std::string>(key);
      return given ? root / expand_home(*given) : (clouds / ".." / name).lexically_normal();
    };
    images = beside("img", "image_2");
    calibrations = beside("calib", "calib");
    labels = beside("label", "label_2");
    planes = beside("planes", "planes");
  }

  // An old pickle knows the folder of its images, unless the config names one.
  std::vector<Frame> locate(Infos infos) const {
    for (Frame& frame : infos.frames) {
      const fs::path image = frame.image_path;
      frame.cloud_path = clouds / frame.cloud_path;
      if (infos.images_from_root) {
        frame.image_path = names_images ? images / image.filename() : root / image;
      } else {
        frame.image_path = images / image;
      }
    }
    return std::move(infos.frames);
  }

  fs::path root;
  bool names_images;
  fs::path clouds;
  fs::path images;
  fs::path calibrations;
  fs::path labels;
  fs::path planes;
};

class KittiDataset final : public Frames {
 public:
  KittiDataset(const Options& options, const Context& context) : Frames(options, context) {
    read_upstream_options(options);
    const fs::path root = expand_home(options.get_or<std::string>("data_root", ""));
    const Folders folders(options.section("data_prefix"), root);
    const auto list = options.get_or<std::string>("ann_file", "");
    const fs::path source = list.empty() ? folders.clouds : root / expand_home(list);
    if (!fs::exists(source)) {
      throw InputError(
          "{}: {} does not exist\nann_file is an info pickle or a list of frames, such as "
          "ImageSets/train.txt. Without one, every cloud in data_prefix.pts is used.",
          options.where("ann_file"), source.string());
    }
    const bool is_pickle = !list.empty() && PickleFile::seems_one(source);
    const auto camera = options.get_or<std::string>("default_cam_key", "CAM2");
    if (!is_pickle && camera != "CAM2")
      options.fail("default_cam_key", "must be CAM2 without a pickle");

    std::vector<Frame> frames;
    if (is_pickle) {
      frames = folders.locate(read_infos(source, camera));
    } else {
      const bool is_labelled = !options.get_or("test_mode", false) || fs::exists(folders.labels);
      for (const std::string& id : list.empty() ? ids_in(source) : read_frame_ids(source)) {
        frames.push_back(read_frame(id, folders, is_labelled));
      }
    }
    // Upstream's pickles go with clouds that its converter has already cropped.
    finish(options, context, source, std::move(frames),
           options.get_or("crop_to_camera", !is_pickle));
  }

  std::string file(std::int64_t index) const override { return name(index); }

 private:
  void read_upstream_options(const Options& options) {
    const Options modality = options.section("modality");
    modality.supports_only("use_lidar", "true");
    uses_camera_ = modality.get_or("use_camera", true);
    if (lower_case(options.get_or<std::string>("box_type_3d", "LiDAR")) != "lidar") {
      options.fail("box_type_3d", "must be LiDAR");
    }
    options.supports_only("load_type", "frame_based");
    options.supports_only("backend_args", "null");
    options.inapplicable({"pcd_limit_range", "load_eval_anns", "show_ins_var", "serialize_data",
                          "lazy_init", "max_refetch"});
  }

  std::vector<std::string> ids_in(const fs::path& folder) {
    std::vector<std::string> ids;
    for (const fs::directory_entry& entry : sorted_entries(folder)) {
      if (entry.path().extension() == ".bin") {
        ids.push_back(entry.path().stem());
      } else {
        report({entry.path(), "file whose name does not end in .bin, left out"});
      }
    }
    return ids;
  }

  Frame read_frame(const std::string& id, const Folders& folders, bool is_labelled) {
    Frame frame{.id = id,
                .cloud_path = folders.clouds / (id + ".bin"),
                .image_path = folders.images / (id + ".png"),
                .is_labelled = is_labelled};
    if (const fs::path other = folders.images / (id + ".jpg");
        !fs::exists(frame.image_path) && fs::exists(other)) {
      frame.image_path = other;
    }
    read_calibration(folders.calibrations / (id + ".txt"), frame);
    if (is_labelled) frame.labels = read_labels(folders.labels / (id + ".txt"));
    frame.ground_path = folders.planes / (id + ".txt");
    const std::optional<Size> size = peek_image_size(frame.image_path);
    frame.image_size = size.value_or(kUsualImage);
    if (!size) report({frame.image_path, "image that cannot be read, taken to be 1242 x 375"});
    return frame;
  }

  void fill(const Frame& frame, Sample& sample) const override {
    sample.texts[kPointsPath] = frame.cloud_path;
    if (!uses_camera_) return;
    sample.texts[kImagePath] = frame.image_path;
    sample.fields[kOriginalSize] = at::tensor({frame.image_size.height, frame.image_size.width});
  }

  bool uses_camera_ = true;
};

}  // namespace

void register_kitti_dataset(Registry& registry) {
  registry.add<Dataset, KittiDataset>("mmdet3d.KittiDataset");
}

}  // namespace keel::detection3d
