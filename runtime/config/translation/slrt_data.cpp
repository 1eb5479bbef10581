// SLRT's `data` section, and the settings of its loaders and its metric, which are in the others.
#include "runtime/config/translation/slrt.h"
#include "runtime/core/text.h"

namespace keel::translation::slrt {
namespace {

constexpr Bounds kFrameSide{1, 1e5};

class SignData {
 public:
  SignData(const Options& config, Streams streams, Origin origin)
      : data_(config.section("data")),
        transform_(data_.required_section("transform_cfg")),
        training_(config.section("training")),
        network_(config.section("model").section("RecognitionNetwork")),
        tokenizer_(network_.required_section("GlossTokenizer")),
        heatmap_(network_.section("heatmap_cfg")),
        corpus_(lower_case(data_.get<std::string>("dataset_name"))),
        streams_(streams),
        origin_(std::move(origin)) {
    if (!is_one_of(corpus_, {"phoenix-2014", "phoenix-2014t"}))
      data_.one_of("dataset_name", {"phoenix-2014", "phoenix-2014t"});
    data_.supports_only("pad_length", "pad_to_max");
    data_.supports_only("pad", "replicate");
    if (transform_.get_or("center_crop", false)) transform_.supports_only("center_crop", "false");

    // SLRT reads these nowhere, or only for other tasks, corpora and streams.
    data_.inapplicable({"input_data", "level", "txt_lowercase", "max_sent_length", "zip_file",
                        "keypoint_file", "use_keypoints"});
    transform_.inapplicable({"center_crop_size", "randomcrop_threshold", "aug_hflip", "csl_cut",
                             "csl_resize", "color_jitter", "img_size"});
    heatmap_.inapplicable({"raw_size", "input_size"});
  }

  Draft loader(std::string_view split) const {
    const bool is_training = split == "train";
    return Draft(Node{{}, origin_})
        .set("batch_size", required_value(training_, "batch_size"))
        .set("num_workers", Json(2))
        .set("num_workers", value_of(training_, "num_workers"))
        .set("sampler.type", Json("DefaultSampler"))
        .set("sampler.shuffle", Json(training_.get_or("shuffle", true) && is_training))
        .set("dataset",
             dataset(split).set("pipeline", is_training ? training_steps() : testing_steps()));
  }

  // `settings` is `training.validation` or `testing`.
  Draft metric(const Options& settings) const {
    return Draft("WERMetric", origin_)
        .set("cleanup", Json(corpus_))
        .set("ignore_case", Json(lowers_glosses()))
        .set("head", Json(streams_.both() ? "best" : "ensemble"))
        .set("beam_size", value_of(settings.section("cfg").section("recognition"), "beam_size"));
  }

 private:
  bool lowers_glosses() const { return tokenizer_.get_or("lower_case", true); }

  Draft dataset(std::string_view split) const {
    Draft own("SignDataset", origin_);
    own.set("ann_file", required_value(data_, split))
        .set("gloss2id_file", required_value(tokenizer_, "gloss2id_file"))
        .set("lower_case", Json(lowers_glosses()));
    if (streams_.rgb) {
      const char* folder = corpus_ == "phoenix-2014t" ? "/images" : "";
      own.set("data_prefix.img", required_value(data_, "zip_file"))
          .set("data_prefix.img", Json(data_.get<std::string>("zip_file") + folder));
    }
    if (streams_.keypoint) {
      const char* size = streams_.rgb ? "keypoint_size" : "raw_size";
      own.set("keypoint_file", required_value(data_, "keypoint_file"))
          .set("use_keypoints", required_value(data_, "use_keypoints"))
          .set(size, Json::array({260, 210}))
          .set(size, value_of(heatmap_, "raw_size"));
    }
    return own;
  }

  std::vector<Draft> testing_steps() const {
    return {whole_video(), Draft("RawFrameDecode", origin_), resize()};
  }

  std::vector<Draft> training_steps() const {
    std::vector<Draft> steps{stretch(), Draft("RawFrameDecode", origin_)};
    if (streams_.rgb && transform_.get_or("color_jitter", false)) {
      Draft jitter("ColorJitter", origin_);
      for (const char* key : {"brightness", "contrast", "saturation"}) jitter.set(key, Json(0.4));
      jitter.set("hue", Json(0.1)).set("style", Json("torchvision"));
      steps.emplace_back("RandomApply", origin_)
          .set("prob", Json(0.3))
          .set("transforms", std::vector{jitter});
    }
    steps.emplace_back("RandomResizedCrop", origin_)
        .set("area_range", Json::array({transform_.get_or("bottom_area", 0.2, {0, 1, true}), 1.0}))
        .set("aspect_ratio_range",
             Json::array({transform_.get_or("aspect_ratio_min", 3.0 / 4, kPositive),
                          transform_.get_or("aspect_ratio_max", 4.0 / 3, kPositive)}))
        .set("style", Json("torchvision"));
    steps.push_back(resize());
    return steps;
  }

  Draft whole_video() const {
    return Draft("StretchFrames", origin_).set("too_long", Json("trim"));
  }

  Draft stretch() const {
    if (!transform_.has("temporal_augmentation")) return whole_video();
    const Options range = transform_.section("temporal_augmentation");
    const auto least = range.get<double>("tmin", kPositive);
    const auto most = range.get<double>("tmax", {.low = least});
    if (least == 1 && most == 1) return whole_video();
    return Draft("StretchFrames", transform_.take("temporal_augmentation")->origin)
        .set("ratio_range", Json::array({least, most}));
  }

  // Keel draws the heatmaps at half the size of the frames.
  Draft resize() const {
    auto side = transform_.get_or<std::int64_t>("img_size", 224, kFrameSide);
    if (streams_.keypoint) {
      const auto half = heatmap_.get<std::int64_t>("input_size", kFrameSide);
      if (streams_.rgb && 2 * half != side) {
        heatmap_.fail("input_size", fmt::format("must be half of {}, which is {}",
                                                transform_.path("img_size"), side));
      }
      side = 2 * half;
    }
    return Draft("Resize", origin_)
        .set("scale", Json::array({side, side}))
        .set("keep_ratio", Json(false));
  }

  Options data_;
  Options transform_;
  Options training_;
  Options network_;
  Options tokenizer_;
  Options heatmap_;
  std::string corpus_;
  Streams streams_;
  Origin origin_;
};

}  // namespace

Draft translate_data(const Options& config, Streams streams, const Origin& origin) {
  const SignData data(config, streams, origin);
  const Draft test_metric = data.metric(config.section("testing"));
  Draft result(Node{{}, origin});
  result.set("train_dataloader", data.loader("train"))
      .set("val_dataloader", data.loader("dev"))
      .set("val_evaluator", data.metric(config.section("training").section("validation")));
  if (config.section("data").has("test"))
    result.set("test_dataloader", data.loader("test")).set("test_evaluator", test_metric);
  return result;
}

}  // namespace keel::translation::slrt
