// Trains and predicts with a tiny MVX-Net on a batch of two clouds, whose points are the input's
// bytes. No step of a pipeline drops any before the model.

#include <cstring>

#include <ATen/ATen.h>

#include "keel/models.h"
#include "models/tasks/detection3d/fields.h"
#include "runtime/config/load.h"
#include "runtime/model/model.h"

namespace keel {
namespace {

class Rig {
 public:
  Rig() {
    register_models(registry_);
    *config_.child("model") = *config_.child("net");
    const Options options(config_);
    options.set_scope("mmdet3d");
    dataset_ = registry_.build<Dataset>(options.section("train_dataloader").section("dataset"),
                                        {registry_, log_});
    model_ = build_model(options, registry_, describe_data(*dataset_), {});
    initialize_model(*model_, {RandomKey(), log_});
  }

  void run(const at::Tensor& points) {
    std::vector samples{dataset_->load(0, RandomKey()), dataset_->load(1, RandomKey())};
    samples[0].fields[detection3d::kPoints] = points.slice(0, 0, points.size(0) / 2);
    samples[1].fields[detection3d::kPoints] = points.slice(0, points.size(0) / 2);
    const Fields batch = model_->collate(samples);
    model_->train();
    const at::Tensor loss = forward_loss(*model_, batch, {}).total;
    loss.backward();
    // A huge reflectance may overflow a layer, which is for the guards to catch.
    const bool is_modest = batch.at(detection3d::kPoints).abs().lt(1e6).all().item<bool>();
    TORCH_CHECK(is_finite(loss) || !is_modest, "the loss is not finite");
    model_->eval();
    const at::NoGradGuard no_grad;
    forward_predict(*model_, batch, {});
  }

 private:
  Node config_ = load_config(KEEL_SOURCE_DIR "/tests/fixtures/tiny_mvxnet.yaml");
  Registry registry_;
  Log log_;
  std::unique_ptr<Dataset> dataset_;
  std::unique_ptr<Model> model_;
};

}  // namespace
}  // namespace keel

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static keel::Rig rig;
  const at::Tensor points = at::empty({static_cast<std::int64_t>(size / 16), 4});
  if (points.numel() > 0) std::memcpy(points.data_ptr(), data, points.nbytes());
  rig.run(points);
  return 0;
}
