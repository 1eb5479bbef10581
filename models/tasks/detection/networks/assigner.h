#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "models/tasks/detection/networks/priors.h"
#include "runtime/config/registry.h"

namespace keel::detection {

/// What a head predicts for its candidates, without gradients.
struct CandidatePredictions {
  /// [N, A, C].
  at::Tensor logits;
  /// [N, A, 4].
  at::Tensor boxes;
  /// [N, A] logits that rate each box, such as objectness, or undefined.
  at::Tensor quality{};
};

/// The A anchors, points or proposals of each of N images that may be assigned an object.
struct Candidates {
  /// [N, A, 4].
  at::Tensor boxes;
  /// [N, A]: false for candidates that only pad the batch.
  at::Tensor usable;

  /// A dense head also gives its pyramid. All but an RoI head give their predictions, which are
  /// decoded on demand.
  const Priors* priors = nullptr;
  std::function<CandidatePredictions()> predictions{};
};

/// Decides which object, if any, each candidate has to find.
class Assigner {
 public:
  static constexpr std::string_view kKind = "assigner";
  struct Context {
    const Registry& registry;
    /// Whether the candidates are the proposals of a first stage, and not a dense head's priors.
    bool for_proposals;
  };

  virtual ~Assigner() = default;

  /// [N, A]: the number of each candidate's object, or kBackground, kUndecided or kExcluded.
  virtual at::Tensor assign(const Candidates& candidates, const ImageMetas& images) const = 0;

  /// Below this IoU, no candidate is ever assigned an object.
  virtual double least_overlap() const { return 0; }
  /// The most candidates that one object can get, if there is a limit.
  virtual std::optional<std::int64_t> most_per_object() const { return std::nullopt; }
};

/// Calls `visit(first, some)` for a few objects at a time, so that a crowded image needs no more
/// memory. `some` is a copy of `images` with only the objects from number `first` on.
void for_few_objects(const ImageMetas& images,
                     const std::function<void(std::int64_t first, const ImageMetas& some)>& visit);

/// [N, g, A]: the entries of `values` [N, A, C] at the class of each of `some` objects.
at::Tensor of_own_class(const at::Tensor& values, const ImageMetas& some);

/// Rates `objects` [N, g, 4] with their `labels` [N, g] against each candidate, and returns the
/// merits [N, g, A]. A merit of minus infinity rules the pair out.
using MeritFunction =
    std::function<at::Tensor(const at::Tensor& objects, const at::Tensor& labels)>;

/// [N, A]: each candidate's object of greatest merit, the first of them in a tie, or kBackground.
at::Tensor assign_by_merit(const ImageMetas& images, const MeritFunction& merit_of);

void register_max_iou_assigner(Registry& registry);

}  // namespace keel::detection
