#include "models/tasks/segmentation/transforms/views.h"

#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/tasks/segmentation/fields.h"
#include "runtime/data/transform.h"

namespace keel::segmentation {
namespace {

std::string prefix_of(std::int64_t view) { return fmt::format("view_{}.", view); }

// MMCV's TestTimeAug. Each of its `transforms` lists alternatives, and every way to choose one from
// each list makes a view.
class TestTimeAug final : public Transform {
 public:
  TestTimeAug(const Options& options, const Context& context) {
    if (!options.has("transforms")) options.fail_missing("transforms");
    for (std::size_t views = 1;
         const std::vector<Options>& alternatives : options.section_lists("transforms")) {
      views *= alternatives.size();
      if (views == 0 || views > kMostViews)
        options.fail("transforms", fmt::format("must make 1 to {} views", kMostViews));
      auto& step = steps_.emplace_back();
      for (const Options& own : alternatives) step.emplace_back(std::vector{own}, context.registry);
    }
  }

  void apply(Sample& sample, Random& random) const override {
    std::vector<Sample> views{sample};
    views[0].fields[kFlips] = at::zeros({2}, at::kBool);
    views[0].fields.erase(kMask);
    for (const std::vector<Pipeline>& step : steps_) {
      for (const Sample& before : std::exchange(views, {})) {
        for (const Pipeline& alternative : step)
          alternative.apply(views.emplace_back(before), random);
      }
    }
    std::vector<at::Tensor> flips;
    for (Sample& view : views) {
      add_view(sample.fields, std::ssize(flips), {{kImage, image_of(view)}});
      flips.push_back(view.fields.at(kFlips));
    }
    sample.fields[kViewFlips] = at::stack(flips);
    if (const at::Tensor* mask = views[0].fields.find(kMask)) sample.fields[kMask] = *mask;
  }

 private:
  static constexpr std::size_t kMostViews = 256;

  std::vector<std::vector<Pipeline>> steps_;
};

}  // namespace

Fields fields_of_view(const Fields& fields, std::int64_t view) {
  const std::string prefix = prefix_of(view);
  Fields own;
  for (const auto& [name, value] : fields) {
    if (name.starts_with(prefix)) own[name.substr(prefix.size())] = value;
  }
  return own;
}

void add_view(Fields& fields, std::int64_t view, const Fields& own) {
  for (const auto& [name, value] : own) fields[prefix_of(view) + name] = value;
}

void register_views(Registry& registry) {
  registry.add<Transform, TestTimeAug>("mmseg.TestTimeAug");
}

}  // namespace keel::segmentation
