#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/core/log.h"
#include "runtime/core/tensors.h"
#include "runtime/device/graph.h"

namespace keel {

/// `runtime.cuda_graph`: records a micro-batch's forward and backward once its form has held for a
/// while, and replays that for each later one of the same form. Others run as usual.
class RecordedPass {
 public:
  /// From a batch on the device to the model's entries. It leaves its other results, such as the
  /// gradients, in tensors that outlive it.
  using Pass = std::function<Fields(const Fields& batch)>;

  /// `where` is the place of the setting, for messages.
  RecordedPass(c10::Device device, std::string where, Log& log)
      : device_(device), where_(std::move(where)), log_(log) {}

  /// `loss_factor` is the one number, besides the batch, that may make one `pass` differ from
  /// another. Throws InputError if a replay could not do what the pass does.
  Fields run(const Fields& batch, double loss_factor, const Pass& pass);

  /// Gives back the graph's memory.
  void forget();

 private:
  using Form = std::pair<std::string, double>;

  Fields rehearse(const Fields& batch, const Pass& pass) const;
  void record(const Fields& batch, const Pass& pass);

  c10::Device device_;
  std::string where_;
  Log& log_;

  /// Of the latest passes that were not replayed, and how many of them had it in a row.
  Form rehearsed_;
  int rehearsals_ = 0;

  Form recorded_;
  Graph graph_;
  Fields inputs_;
  Fields outputs_;
  std::vector<at::Tensor> uploads_;
};

}  // namespace keel
