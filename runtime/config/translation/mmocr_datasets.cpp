// MMOCR 0.x's datasets.
#include <algorithm>

#include "runtime/config/translation/mmocr.h"

namespace keel::translation::mmocr {
namespace {

// What a dataset's `loader` says about its annotation file.
struct Listing {
  bool is_lmdb;
  Draft parser;
};

// Anything of the loader that is not understood stays in the dataset, which refuses it.
Listing take_loader(Draft& dataset) {
  Draft loader = dataset.take("loader");
  const std::string type = loader.type();
  const bool is_lmdb = Options(loader.node()).one_of("file_format", {"txt", "lmdb"}) == "lmdb" ||
                       type == "LmdbLoader";
  Listing listing{is_lmdb, loader.take("parser")};
  if (!is_one_of(type, {"", "AnnFileLoader", "HardDiskLoader", "LmdbLoader"}))
    dataset.lack("with the loader " + type);
  loader.drop({"type", "file_format", "ann_file"})
      .drop_if("file_storage_backend", "disk")
      .drop_if("repeat", "1");
  dataset.update(loader);
  return listing;
}

// Today the file's and the label's columns come first. Naming a column after the label's ends the
// label at its first separator, where MMOCR 0.x ends it.
void order_columns(Draft& parser) {
  const Options options(parser.node());
  const auto keys = options.get_or<std::vector<std::string>>("keys", {"filename", "text"});
  const auto columns = options.get_or<std::vector<std::int64_t>>("keys_idx", {0, 1}, {0, 999});
  if (keys.size() != columns.size()) options.fail("keys_idx", "must have a column for each key");
  const auto column_of = [&](std::string_view key) {
    const auto found = std::ranges::find(keys, key);
    if (found == keys.end()) options.fail("keys", fmt::format("must include '{}'", key));
    return columns[found - keys.begin()];
  };
  const std::int64_t file = column_of("filename");
  const std::int64_t label = column_of("text");
  parser.set("keys_idx", Json::array({file, label, std::max(file, label) + 1}))
      .drop_if("strip", "true")
      .drop_if("strip_pos", "both");
}

// A database of images decodes them itself.
void absorb_lmdb_loading(Draft& dataset, PipelineDraft& pipeline) {
  if (pipeline.steps.empty() || pipeline.steps.front().type() != "LoadImageFromLMDB") return;
  Draft& step = pipeline.steps.front();
  const auto path_at = [&](std::string_view key) {
    return (fs::path(dataset.get_or<std::string>(key, "")) / "").lexically_normal();
  };
  if (path_at("img_prefix") != path_at("ann_file")) {
    step.lack("from another database than ann_file");
    return;
  }
  dataset.update(step.rename("color_type", "img_color_type").drop({"type"})).drop({"img_prefix"});
  pipeline.steps.erase(pipeline.steps.begin());
}

void translate_words(Draft& dataset, PipelineDraft& pipeline) {
  auto [is_lmdb, parser] = take_loader(dataset);
  if (dataset.type() != "OCRDataset") return;
  if (is_lmdb) {
    absorb_lmdb_loading(dataset.retype("RecogLMDBDataset"), pipeline);
    return;
  }
  if (parser.type() == "LineStrParser") order_columns(parser);
  dataset.retype("RecogTextDataset").set("parser_cfg", parser.drop({"keys"}));
}

void translate_pages(Draft& dataset) {
  const auto [is_lmdb, parser] = take_loader(dataset);
  if (is_lmdb) dataset.set("file_format", Json("lmdb"));
  if (parser.type() != "LineJsonParser") dataset.lack("without LineJsonParser");
}

void translate_coco_pages(Draft& dataset, Phase phase) {
  dataset.rename("classes", "categories")
      .set_default("categories", Json::array({"text"}))
      .set("valid_only", Json(true))
      .drop({"seg_prefix"})
      .drop_if("select_first_k", "-1")
      .drop_if("ann_file_backend", "disk");
  const bool drops_empty = dataset.take_or("filter_empty_gt", true);
  if (phase == Phase::train)
    dataset.set("filter_cfg", Json{{"filter_empty_gt", drops_empty}, {"min_size", 32}});
}

}  // namespace

// UniformConcatDataset lends its pipeline to its datasets. With lists of datasets, it may have a
// pipeline for each list.
void translate_wrapper(Draft& wrapper) {
  if (!wrapper.take_or("separate_eval", true)) wrapper.lack("with separate_eval false");
  if (wrapper.type() != "UniformConcatDataset") return;
  const Node pipelines = wrapper.take("pipeline");
  const bool is_forced = wrapper.take_or("force_apply", false);
  const Node test_mode = wrapper.take("test_mode");
  const Node groups = wrapper.take("datasets");
  const bool has_several = pipelines.child("0") && pipelines.child("0")->get_if<Node::List>();

  std::vector<Draft> datasets;
  for (std::size_t i = 0; const Node* group = groups.child(std::to_string(i)); ++i) {
    const Node* pipeline = has_several ? pipelines.child(std::to_string(i)) : &pipelines;
    if (!pipeline) {
      throw InputError("{}: there must be a pipeline for each list of datasets",
                       pipelines.origin.text());
    }
    for (Draft& dataset : Draft(Node{}).set("list", *group).take_list("list")) {
      if (is_forced || !dataset.has("pipeline")) dataset.set("pipeline", *pipeline);
      if (!dataset.has("test_mode")) dataset.set("test_mode", test_mode);
      datasets.push_back(std::move(dataset));
    }
  }
  wrapper.retype("ConcatDataset").set("datasets", datasets).drop({"show_mean_scores"});
}

void translate_dataset(Draft& dataset, PipelineDraft& pipeline) {
  const std::string type = dataset.type();
  if (type == "OCRDataset") translate_words(dataset, pipeline);
  if (type == "TextDetDataset") translate_pages(dataset);
  if (type == "IcdarDataset") translate_coco_pages(dataset, pipeline.phase);
  dataset.rename("img_prefix", "data_prefix.img_path");
}

}  // namespace keel::translation::mmocr
