#include "runtime/weights/stored_classes.h"

#include <algorithm>

#include "runtime/core/text.h"
#include "runtime/weights/ctc_blank.h"

namespace keel {
namespace {

using Names = std::vector<std::string>;

std::string naming_command(const WeightSource& source, const Names& names) {
  Names words(names.size());
  std::ranges::transform(names, words.begin(), shell_quoted);
  return fmt::format("trainer export --checkpoint {} --out named.pth --classes {}",
                     shell_quoted(source.path),
                     words.empty() || words.size() > 30 ? "FILE_WITH_A_NAME_ON_EACH_LINE"
                                                        : fmt::to_string(fmt::join(words, " ")));
}

bool keeps_order(const Names& names, const Names& order) {
  std::vector<std::int64_t> places = find_classes(names, order);
  std::erase(places, kAbsentClass);
  return std::ranges::is_sorted(places);
}

// The file's characters are taken to be the model's, so only the blank's row can have to move.
void move_blank_row(TensorMap& offered, const TensorMap& target, const Weights& file,
                    const WeightSource& source, const WeightUse& use) {
  const Names& own = use.fitting.outputs.classes.names;
  const Names stored = classes_by_note(file.class_names, own);
  if (stored == own) return;
  for (const auto& [name, tensor] : target) {
    const ClassRows* rows = use.fitting.outputs.rows_of(tensor);
    const auto found = offered.find(name);
    if (!rows || found == offered.end() || found->second.sizes() != tensor.sizes()) continue;
    if (stored.empty()) {
      throw InputError(
          "{}: {} has CTC's blank as class 0, and no class here is named <PAD>\nRemove "
          "padding_token from the dictionary.",
          source.where, source.path);
    }
    found->second = rows->merge(tensor, found->second, find_classes(own, stored), std::ssize(own));
    use.log.info("Moved the row of CTC's blank in {}: the MMOCR that wrote {} has it elsewhere",
                 name, source.path);
  }
}

}  // namespace

Names settle_stored_classes(const Weights& file, const Classes& classes, const WeightSource& source,
                            Match match) {
  const Names& order = classes.toolbox_order;
  if (file.has_true_order || order.empty()) return file.class_names;
  if (!file.class_names.empty() && file.class_names == classes.listed) return classes.names;

  // Weights that only start a run may well come from other data, with more classes.
  const bool is_tested = match == Match::all;
  const Names& claimed = file.class_names.empty() && is_tested ? classes.names : file.class_names;
  const bool may_be_of_this_data = absent_classes(claimed, order).empty() ||
                                   (is_tested && absent_classes(order, claimed).empty());
  if (!may_be_of_this_data || keeps_order(claimed, order)) return file.class_names;
  throw InputError(
      "{}: the order of the classes in {} is in doubt\n{} lists: {}\nThe data's own order: {}\nA "
      "toolbox that trains on such data numbers its classes in the data's order, whatever the "
      "config lists. If it did so here, use the file that this writes:\n{}\nIf the weights are in "
      "the listed order:\n{}",
      source.where, source.path, file.class_names.empty() ? "The config" : "The file",
      abridged(claimed, 40), abridged(order, 40),
      naming_command(source, order.size() == claimed.size() ? order : Names{}),
      naming_command(source, claimed));
}

void match_class_rows(TensorMap& offered, const TensorMap& target, const Weights& file,
                      const WeightSource& source, const WeightUse& use) {
  if (is_blank_note(file.class_names)) {
    move_blank_row(offered, target, file, source, use);
    return;
  }
  const auto has_class_rows = [&](const auto& entry) {
    return offered.contains(entry.first) && use.fitting.outputs.rows_of(entry.second);
  };
  if (use.match == Match::most && std::ranges::none_of(target, has_class_rows)) return;
  const Names& own = use.fitting.outputs.classes.names;
  const Names stored = settle_stored_classes(file, use.fitting.outputs.classes, source, use.match);
  if (own.empty() || stored.empty() || stored == own) return;

  const Names added = absent_classes(own, stored);
  const bool are_strangers = added.size() == own.size();
  if (are_strangers && (use.match == Match::most || are_class_ids(own) || are_class_ids(stored)))
    return;
  const auto refuse = [&] {
    throw InputError(
        "{}: {} was trained on other classes\nThe weights: {}\nHere: {}\nIf these are other names "
        "for the same classes, rename them in the weights, in the weights' order:\n{}",
        source.where, source.path, abridged(stored, 100), abridged(own, 100),
        naming_command(source, {}));
  };
  if (use.match == Match::all && (!added.empty() || stored.size() != own.size())) refuse();

  const std::vector<std::int64_t> places = find_classes(own, stored);
  if (stored.size() == own.size() && added.empty() && std::ranges::is_sorted(places)) return;
  bool is_any_merged = false;
  for (const auto& entry : target) {
    if (!has_class_rows(entry)) continue;
    at::Tensor& tensor = offered.at(entry.first);
    const at::Tensor merged = use.fitting.outputs.rows_of(entry.second)
                                  ->merge(entry.second, tensor, places, std::ssize(stored));
    if (merged.defined()) tensor = merged;
    is_any_merged = is_any_merged || merged.defined();
  }
  if (!is_any_merged) {
    if (use.match == Match::all) refuse();
    return;
  }
  use.log.info("{} of the {} classes take their weights from {} by name{}{}",
               own.size() - added.size(), own.size(), source.path,
               added.empty() ? "" : ". These start afresh: ", abridged(added));
}

}  // namespace keel
