#include <algorithm>
#include <map>
#include <set>

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/clips/clip_dataset.h"
#include "models/clips/frame_store.h"
#include "models/clips/moving_shape.h"
#include "models/ops/loss/ctc.h"
#include "models/tasks/sign/data/corpus.h"
#include "models/tasks/sign/parts.h"
#include "runtime/core/unicode.h"

namespace keel::sign {
namespace {

using clips::Clip;
using clips::FrameSource;

constexpr const char* kBlankName = "<s>";
constexpr const char* kUnknownName = "<unk>";

// Frames of a size and no channels, which give keypoints something to be cropped and resized with.
class NoPixels final : public FrameSource {
 public:
  NoPixels(std::int64_t count, Size size) : count_(count), size_(size) {}
  std::int64_t count() const override { return count_; }

 private:
  at::Tensor read_next(std::span<const std::int64_t> /*later*/) override {
    return allocate_image(size_, 0);
  }

  std::int64_t count_;
  Size size_;
};

// Videos of sentences, as frames, as keypoints, or as both.
class SignDataset final : public clips::ClipDataset {
 public:
  SignDataset(const Options& options, const Context& context)
      : ClipDataset(options, context),
        sentences_(read_corpus(under_root(options.get<std::string>("ann_file")))),
        lowers_(options.get_or("lower_case", false)) {
    if (const auto folder = options.section("data_prefix").find<std::string>("img")) {
      store_ = clips::FrameStore::open(under_root(*folder));
    }
    if (const auto path = options.find<std::string>("keypoint_file")) {
      keypoints_ = read_keypoints(under_root(*path), sentences_, read_keypoint_choice(options));
      refuse_normalized_keypoints(options);
      if (options.has("keypoint_size")) {
        const Size size = read_size(options, "keypoint_size", Order::height_first);
        keypoint_size_ = at::tensor({size.width, size.height});
      }
    } else if (!store_) {
      options.fail({}, "needs data_prefix.img, keypoint_file or both");
    }
    if (keypoints_.empty()) options.inapplicable({"use_keypoints"});
    if (store_) {
      options.inapplicable({"raw_size"});
    } else {
      raw_size_ = read_size(options, "raw_size", Order::height_first);
    }

    std::vector<std::string> names = choose_vocabulary(options, context);
    std::vector<Clip> all(sentences_.size());
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = complete(i);
    refuse_foreign_vocabulary(options, all);
    set_clips(options, context, std::move(all), std::move(names));
  }

 private:
  // Pose estimators often give coordinates from 0 to 1, which would all land in the frame's corner.
  void refuse_normalized_keypoints(const Options& options) const {
    const auto is_tiny = [](const at::Tensor& points) { return points.max().item<double>() <= 2; };
    if (keypoints_.empty() || !std::ranges::all_of(keypoints_, is_tiny)) return;
    options.fail("keypoint_file",
                 "has no coordinate above 2\nThey must be in pixels, not shares of the frame.");
  }

  // Refuses a vocabulary that lacks most of the glosses: a model would learn little but <unk>.
  void refuse_foreign_vocabulary(const Options& options, const std::vector<Clip>& all) const {
    const auto unknown = numbers_.find(kUnknownName);
    if (unknown == numbers_.end() || !options.has("gloss2id_file")) return;
    std::int64_t lacking = 0;
    std::int64_t total = 0;
    for (const Clip& clip : all) {
      lacking += std::ranges::count(clip.labels, unknown->second);
      total += std::ssize(clip.labels);
    }
    if (2 * lacking <= total) return;
    options.fail("gloss2id_file",
                 fmt::format("lacks {} of the {} glosses in ann_file\nIf it is in lower case, as "
                             "SLRT's is for Phoenix-2014T, set lower_case: true.",
                             lacking, total));
  }

  std::vector<std::string> glosses_of(const Clip& clip) const {
    return words_of(lowers_ ? to_lower(clip.sentence) : clip.sentence);
  }

  // The vocabulary of `gloss2id_file`, or else the training set's, or else this dataset's glosses.
  std::vector<std::string> choose_vocabulary(const Options& options, const Context& context) {
    std::vector<std::string> names = context.class_names;
    if (const auto path = options.find<std::string>("gloss2id_file")) {
      names.clear();
      for (const auto& [gloss, number] : read_vocabulary(under_root(*path))) {
        names.resize(std::max(std::ssize(names), number + 1));
        names[number] = gloss;
        numbers_[gloss] = number;
      }
      if (!names[kBlank].starts_with('<')) {
        options.fail("gloss2id_file",
                     fmt::format("must start with a blank, such as {}", kBlankName));
      }
      return names;
    }
    if (names.empty()) {
      std::set<std::string> own;
      for (const Sentence& sentence : sentences_) {
        std::ranges::copy(glosses_of(sentence.clip), std::inserter(own, own.end()));
      }
      names = {kBlankName, kUnknownName};
      names.insert(names.end(), own.begin(), own.end());
    }
    for (std::int64_t number = 0; const std::string& name : names) numbers_.emplace(name, number++);
    return names;
  }

  Clip complete(std::size_t item) {
    Clip clip = sentences_[item].clip;
    for (const std::string& gloss : glosses_of(clip)) {
      auto found = numbers_.find(gloss);
      if (found == numbers_.end() || found->second == kBlank) {
        found = numbers_.find(kUnknownName);
        if (found == numbers_.end()) {
          throw InputError("{}: the vocabulary has neither '{}' nor {}", clip.place, gloss,
                           kUnknownName);
        }
        report({clip.name, "gloss outside the vocabulary, taught as <unk>", gloss});
      }
      clip.labels.push_back(found->second);
    }
    if (clip.frames == 0) {
      clip.frames = keypoints_.empty() ? std::ssize(store_->list(sentences_[item].stem))
                                       : keypoints_[item].size(0);
    }
    if (const std::int64_t needed = kFramesPerStep * ctc_frames_needed(clip.labels);
        0 < clip.frames && clip.frames < needed) {
      report({clip.name, "too few frames for its glosses, no loss unless it is stretched",
              fmt::format("{} frames, and needs {}", clip.frames, needed)});
    }
    return clip;
  }

  std::unique_ptr<FrameSource> open(std::int64_t number, Sample& sample) const override {
    const std::int64_t count = listed(number).frames;
    if (!keypoints_.empty()) sample.fields[clips::kKeypoints] = keypoints_[number];
    if (keypoint_size_.defined()) sample.fields[clips::kKeypointSize] = keypoint_size_;
    if (!store_) return std::make_unique<NoPixels>(count, raw_size_);
    std::vector<std::string> names = store_->list(sentences_[number].stem);
    if (names.empty() || std::ssize(names) < count) {
      throw InputError("{} frames were found at '{}' in {}{}", names.size(),
                       sentences_[number].stem, store_->file_of("").string(),
                       count > 0 ? fmt::format(", and it has {}", count) : "");
    }
    const std::int64_t known = count > 0 ? count : std::ssize(names);
    return store_->frames(known,
                          [names = std::move(names)](std::int64_t frame) { return names[frame]; });
  }

  std::vector<Sentence> sentences_;
  bool lowers_;
  std::unique_ptr<clips::FrameStore> store_;
  std::vector<at::Tensor> keypoints_;
  at::Tensor keypoint_size_;
  Size raw_size_{};
  std::map<std::string, std::int64_t> numbers_;
};

// Sentences of a shape's moves, with its middle as the one keypoint. `long_clip` makes one of them
// that many moves long.
class GeneratedSigns final : public clips::ClipDataset {
 public:
  GeneratedSigns(const Options& options, const Context& context)
      : ClipDataset(options, context),
        side_(options.get_or<std::int64_t>("image_size", 32, {16, 1024})) {
    const auto seed = options.get_or<std::int64_t>("seed", 0, kNonNegative);
    const auto most = options.get_or<std::int64_t>("max_length", 3, {1, 1000});
    const auto long_clip = options.find<std::int64_t>("long_clip", {1, 1000});
    std::vector<std::string> names = clips::move_names();
    names.insert(names.begin(), kBlankName);
    std::vector<Clip> all(options.get<std::int64_t>("size", {1, 1e7}));
    for (std::size_t item = 0; item < all.size(); ++item) {
      Clip& clip = all[item];
      clip.place = clip.name = fmt::format("signs-{}[{}]", seed, item);
      Random random(RandomKey().fold(clip.name).fold("glosses"));
      clip.labels.resize(long_clip && item == all.size() / 2 ? *long_clip : 1 + random.below(most));
      const std::int64_t moves = std::ssize(names) - 1;
      for (std::int64_t move = random.below(moves); std::int64_t& label : clip.labels) {
        move = (move + 1 + random.below(moves - 1)) % moves;  // No move repeats.
        label = 1 + move;
        clip.sentence += names[label] + " ";
      }
      clip.frames = kFramesPerMove * std::ssize(clip.labels);
    }
    set_clips(options, context, std::move(all), names);
  }

 private:
  static constexpr std::int64_t kFramesPerMove = 8;

  std::unique_ptr<FrameSource> open(std::int64_t number, Sample& sample) const override {
    std::vector<std::int64_t> moves = listed(number).labels;
    for (std::int64_t& move : moves) --move;
    auto [frames, keypoints] =
        clips::move_shape(moves, kFramesPerMove, side_, RandomKey().fold(sample.name));
    sample.fields[clips::kKeypoints] = keypoints;
    return std::move(frames);
  }

  std::int64_t side_;
};

}  // namespace

void register_datasets(Registry& registry) {
  registry.add<Dataset, SignDataset>("SignDataset");
  registry.add<Dataset, GeneratedSigns>("GeneratedSigns");
}

}  // namespace keel::sign
