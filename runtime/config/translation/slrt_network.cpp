// SLRT's `model.RecognitionNetwork`, as the options of TwoStreamSLR.
#include <algorithm>

#include "runtime/config/translation/slrt.h"
#include "runtime/core/files.h"

namespace keel::translation::slrt {
namespace {

// For a key whose default in SLRT is not the one value that Keel supports.
void require_setting(const Options& section, std::string_view key, std::string_view value) {
  if (!section.has(key))
    section.fail(key, fmt::format("is missing\nKeel needs it to be {}.", value));
  section.supports_only(key, value);
}

// With two streams, SLRT ignores `pretrained_ckpt`, and its frozen blocks' BatchNorm keeps
// training.
Draft translate_s3d(const Options& s3d, Streams streams, const Origin& origin) {
  require_setting(s3d, "use_block", "4");
  s3d.supports_only("stride", "2");
  s3d.inapplicable({"in_channel"});  // A placeholder for the number of keypoints.
  Draft own(Node{{}, origin});
  own.set("freeze_block", value_of(s3d, "freeze_block"));
  const bool is_pretrained = s3d.get_or<std::string>("pretrained_ckpt", "scratch") != "scratch";
  if (streams.both()) return own.set("frozen_norm_eval", Json(false));
  if (is_pretrained) own.set("pretrained_ckpt", value_of(s3d, "pretrained_ckpt"));
  return own;
}

// An earlier stage that Keel has trained has its best checkpoint elsewhere in the same folder.
Node earlier_stage(const Options& network, std::string_view key) {
  Node written = value_of(network, key);
  const fs::path file = network.get_or<std::string>(key, "");
  if (file.filename() != "best.ckpt" || file.parent_path().filename() != "ckpts") return written;
  const fs::path own = file.parent_path().parent_path() / "checkpoints/best";
  if (std::error_code absent;
      !fs::exists(expand_home(file), absent) && fs::exists(expand_home(own), absent))
    written.value = own.string();
  return written;
}

Draft translate_visual_head(const Options& head, const Origin& origin) {
  head.inapplicable({"input_size"});  // SLRT overwrites it with the backbone's width.
  head.supports_only("pretrained_ckpt", "null");
  for (const char* key : {"is_empty", "frozen"}) head.supports_only(key, "false");
  for (const char* key : {"plus_conv_cfg", "ssl_projection_cfg"}) head.supports_only(key, "{}");
  Draft own(Node{{}, origin});
  for (const char* key : {"hidden_size", "ff_size", "pe"}) own.set(key, value_of(head, key));
  return own.set("ff_kernelsize", required_value(head, "ff_kernelsize"));
}

Draft translate_laterals(const Options& lateral, const Origin& origin) {
  lateral.supports_only("fusion_features", "[c1, c2, c3]");
  lateral.inapplicable({"variant_pose2rgb", "variant_rgb2pose"});  // SLRT's network ignores them.
  Draft own(Node{{}, origin});
  for (const char* key : {"pose2rgb", "rgb2pose"}) own.set(key, Json(lateral.get_or(key, false)));
  return own.set("kernel_size", value_of(lateral, "kernel_size"));
}

Draft translate_pyramid(const Options& pyramid, const Origin& origin) {
  pyramid.supports_only("version", "v1");
  for (const char* key : {"rgb", "pose"}) require_setting(pyramid, key, "multi_head");
  require_setting(pyramid, "num_levels", "3");
  Draft own(Node{{}, origin});
  for (const char* key : {"head_weight_rgb", "head_weight_keypoint"}) {
    pyramid.inapplicable({key});
    own.set(key, required_value(pyramid, pyramid.has("head_weight") ? "head_weight" : key));
  }
  return own;
}

// Keel's three main heads all learn from their ensemble, with one weight. `types` lists who teaches
// whom, or maps that to a weight.
double distillation_weight(const Options& settings) {
  const std::vector<std::string> lessons{
      "ensemble_last_teaches_fuse", "ensemble_last_teaches_keypoint", "ensemble_last_teaches_rgb"};
  if (!settings.get<bool>("teacher_detach")) settings.supports_only("teacher_detach", "true");
  settings.supports_only("hard_or_soft", "soft");
  const double shared = settings.get_or("loss_weight", 1.0, kNonNegative);
  const bool is_list = required_value(settings, "types").get_if<Node::List>() != nullptr;
  const std::vector<std::string> named =
      is_list ? settings.get<std::vector<std::string>>("types") : settings.section("types").keys();
  if (!std::ranges::is_permutation(named, lessons))
    settings.fail("types", fmt::format("must be exactly {}", fmt::join(lessons, ", ")));
  if (is_list) return shared;
  const Options weights = settings.section("types");
  const auto weight = weights.get<double>(lessons.front(), kNonNegative);
  for (const std::string& lesson : lessons) {
    if (weights.get<double>(lesson) != weight)
      weights.fail(lesson, fmt::format("must equal {}, which is {}", lessons.front(), weight));
  }
  return weight;
}

void join_streams(const Options& network, Draft& model) {
  require_setting(network, "fuse_method", "triplehead_cat_bilateral");
  network.supports_only("cat_order", "pose_first");
  const double distillation = network.has("cross_distillation")
                                  ? distillation_weight(network.section("cross_distillation"))
                                  : 0;
  model.set("lateral", translate_laterals(network.required_section("lateral"), model.origin()))
      .set("pyramid", translate_pyramid(network.required_section("pyramid"), model.origin()))
      .set("cross_distillation.loss_weight", Json(distillation));
}

void check_single_stream(const Options& network) {
  network.supports_only("fuse_method", "empty");
  network.supports_only("cross_distillation", "null");
  const Options pyramid = network.section("pyramid");
  for (const char* key : {"rgb", "pose"}) pyramid.supports_only(key, "null");
  pyramid.inapplicable(
      {"version", "num_levels", "head_weight", "head_weight_rgb", "head_weight_keypoint"});
  network.inapplicable({"lateral", "cat_order", "s3d", "keypoint_s3d", "pretrained_path_rgb",
                        "pretrained_path_keypoint"});
}

}  // namespace

Draft translate_network(const Options& network, Streams streams, const Origin& origin) {
  Draft model("TwoStreamSLR", origin);
  std::vector<std::string> names;
  const auto add_stream = [&](const std::string& name, std::string_view backbone) {
    const std::string start = "pretrained_path_" + name;
    names.push_back(name);
    model.set(backbone, translate_s3d(network.required_section(backbone), streams, origin))
        .set(start, earlier_stage(network, start));
  };
  if (streams.rgb) add_stream("rgb", "s3d");
  if (streams.keypoint) add_stream("keypoint", "keypoint_s3d");
  model.set("input_streams", Json(names))
      .set("visual_head", translate_visual_head(network.required_section("visual_head"), origin));

  const Options heatmap = network.section("heatmap_cfg");
  heatmap.inapplicable({"sigma", "threshold", "confidence", "map_size"});
  if (streams.keypoint) {
    if (heatmap.get_or("confidence", false)) heatmap.supports_only("confidence", "false");
    heatmap.supports_only("map_size", "null");
    model.set("heatmap_cfg.sigma", Json(heatmap.get_or("sigma", 1.0, kPositive)));
  }
  if (streams.both()) {
    join_streams(network, model);
  } else {
    check_single_stream(network);
  }
  // The first only limits SLRT's memory, and the second chooses features for translation.
  network.inapplicable({"preprocess_chunksize", "gloss_feature_ensemble"});
  return model;
}

}  // namespace keel::translation::slrt
