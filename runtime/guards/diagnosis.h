#pragma once

#include <optional>
#include <string>

#include "runtime/model/model.h"

namespace keel {

/// The first value of a pass that was not finite.
struct Finding {
  /// "input", "weights", "output", "loss" or "gradient".
  std::string stage;
  /// The sample, tensor, layer or loss term.
  std::string name;

  /// How many values of the pass were checked before it. SyncBN spreads a fault to every rank, and
  /// the rank where it began has the lowest.
  std::int64_t position = 0;
};

/// What a close look at one micro-batch showed.
struct Diagnosis {
  Scalars losses{};
  double grad_norm = 0;
  /// The parameter with the largest gradient norm.
  std::string steepest{};
  std::optional<Finding> finding{};

  /// One sentence for the user.
  std::string text() const;
  Json to_json() const;
  static Diagnosis from_json(const Json& json);
};

/// Runs a micro-batch forward and backward again, checking each layer. It changes nothing: not the
/// weights, their gradients or the running statistics.
Diagnosis diagnose(Model& model, const Batch& batch, ForwardContext context, double loss_scale);

}  // namespace keel
