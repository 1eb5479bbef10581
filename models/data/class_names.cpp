#include "models/data/class_names.h"

#include <algorithm>
#include <set>

#include "runtime/core/text.h"
#include "runtime/data/dataset_options.h"

namespace keel {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t kShown = 100;

Names without(Names names, const Names& others) {
  const std::set<std::string_view> unwanted(others.begin(), others.end());
  std::erase_if(names, [&](const std::string& name) { return unwanted.contains(name); });
  return names;
}

// Whether two names are spellings of one class, such as "Car", "car" and "cars".
bool are_spellings_of_one(const std::string& a, const std::string& b) {
  return share_a_class({a}, {b, b + "s"}) || share_a_class({a + "s"}, {b});
}

bool has_respelt_class(const Names& absent, const Names& others) {
  return std::ranges::any_of(absent, [&](const std::string& name) {
    return std::ranges::any_of(
        others, [&](const auto& other) { return are_spellings_of_one(name, other); });
  });
}

Names read_configured(const Options& metainfo, const Names& trained) {
  metainfo.inapplicable({"palette", "dataset_type"});
  Names names = read_class_names(metainfo);
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second) metainfo.fail("classes", fmt::format("lists '{}' twice", name));
  }
  if (!names.empty() && !trained.empty() &&
      (names.size() != trained.size() || !without(names, trained).empty())) {
    metainfo.fail("classes", fmt::format("differ from the training set's\nHere: {}\nTraining: {}",
                                         abridged(names, kShown), abridged(trained, kShown)));
  }
  return names;
}

}  // namespace

Names choose_class_names(const Options& dataset, const Dataset::Context& context,
                         const AnnotatedClasses& annotated) {
  const Options metainfo = dataset.section("metainfo");
  const bool is_fixed = !context.class_names.empty();
  const Names configured = read_configured(metainfo, context.class_names);
  Names wanted = is_fixed ? context.class_names : configured;
  if (wanted.empty()) return annotated.names;

  const Names absent = without(wanted, annotated.names);
  const Names others = without(annotated.names, wanted);
  const std::string lists =
      fmt::format("{}: {}\nThe data: {}",
                  configured.empty() ? "The training set"
                                     : fmt::format("The config ({})", metainfo.where("classes")),
                  abridged(wanted, kShown), abridged(annotated.names, kShown));
  // Once training has borne out the config's choice of classes, other data may lack some of them.
  const bool is_trusted = is_fixed && !configured.empty() && absent.size() < wanted.size() &&
                          !has_respelt_class(absent, others);
  if (!absent.empty() && !others.empty() && !is_trusted) {
    const auto near = nearest_name(absent.front(), others);
    throw InputError("{}: has no class named {}\n{}\n{}", annotated.source, abridged(absent), lists,
                     near
                         ? fmt::format("Is '{}' meant to be '{}'?", absent.front(), *near)
                         : "List the classes to use in metainfo.classes, as the data spells them.");
  }
  if (!others.empty()) {
    context.log.warn("{}: its objects of the classes {} are left out\n{}", annotated.source,
                     abridged(others), lists);
  } else if (!absent.empty() && !is_fixed) {
    context.log.warn("{}: has nothing of the classes {}\n{}", annotated.source, abridged(absent),
                     lists);
  }
  if (is_fixed || !annotated.keep_order) return wanted;

  Names ordered = without(annotated.names, others);
  ordered.insert(ordered.end(), absent.begin(), absent.end());
  if (ordered != wanted) {
    context.log.warn(
        "{}: classes are numbered in this file's order, as MMDetection does\n{}\nFor the config's "
        "order, give the dataset `class_order: config`.",
        annotated.source, lists);
  }
  return ordered;
}

}  // namespace keel
