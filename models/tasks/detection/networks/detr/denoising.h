#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "models/nn/embedding.h"
#include "models/tasks/detection/networks/image_metas.h"
#include "runtime/config/options.h"

namespace keel::detection {

/// DINO's contrastive denoising, as in MMDetection's CdnQueryGenerator. In training, each object
/// gives several groups a slightly disturbed query, which should find it, and a badly disturbed
/// one, which should find nothing.
class DenoisingQueries final : public Layer {
 public:
  DenoisingQueries(const Options& options, std::int64_t classes, std::int64_t width);

  /// D queries for each of N images.
  struct Drawn {
    /// [N, D, width], and the logits [N, D, 4] of their centred boxes.
    at::Tensor tokens;
    at::Tensor boxes;
    /// [N, D]: each one's object, or kBackground.
    at::Tensor matches;
    /// [D + others, D + others]: a group sees itself and the other queries, which see no group.
    at::Tensor visible;
  };
  Drawn draw(const ImageMetas& images, std::int64_t other_queries,
             const ForwardContext& context) const;

 private:
  double label_noise_;
  double box_noise_;
  /// Without a fixed number of groups, there are as many as fit into `most_positives_`.
  std::optional<std::int64_t> groups_;
  std::int64_t most_positives_ = 0;
  std::shared_ptr<Embedding> labels_;
};

}  // namespace keel::detection
