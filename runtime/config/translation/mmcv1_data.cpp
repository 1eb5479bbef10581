// MMCV 1.x's `data` section: its loaders, dataset wrappers and pipelines.
#include "runtime/config/diff.h"
#include "runtime/config/translation/toolbox.h"

namespace keel::translation {
namespace {

bool only_formats(std::string_view type) {
  return is_one_of(type, {"Collect", "Collect3D", "CustomFormatBundle", "DefaultFormatBundle",
                          "DefaultFormatBundle3D", "ImageToTensor", "ToDataContainer", "ToTensor"});
}

// Whether a test-time wrapper shows the model each image once.
bool gives_one_view(const Draft& wrapper) {
  const Node* scale = wrapper.find("img_scale");
  const bool several_scales = scale && scale->child("1") && scale->child("1")->get_if<Node::List>();
  Draft rest = wrapper;
  for (const char* key : {"img_ratios", "scale_factor", "pts_scale_ratio"}) {
    rest.drop_if(key, "1").drop_if(key, "[1]");
    if (rest.has(key)) return false;
  }
  return !several_scales && !wrapper.get_or("flip", false);
}

bool are_alike(const std::optional<Draft>& a, const std::optional<Draft>& b) {
  const auto spelt_out = [](Draft step) { return step.set_default("to_rgb", true).node(); };
  return a && b ? differences(spelt_out(*a), spelt_out(*b)).empty() : !a && !b;
}

class DataTranslator {
 public:
  explicit DataTranslator(Toolbox& toolbox) : toolbox_(toolbox) {}

  Draft dataset(const Node& written, Phase phase) {
    Draft own = written.get_if<Node::List>()
                    ? Draft("ConcatDataset", written.origin).set("datasets", written)
                    : Draft(written);
    if (const Node* files = own.find("ann_file"); files && files->get_if<Node::List>())
      own = split_by_file(own);
    const bool wraps = own.has("dataset") || own.has("datasets");
    if (wraps) {
      toolbox_.translate_wrapper(own);
      if (own.has("dataset")) own.set("dataset", dataset(own.take("dataset"), phase));
      own.edit("datasets", [&](Draft& part) { part = dataset(part.node(), phase); });
      own.drop_if("separate_eval", phase == Phase::train ? "true" : "false");
      if (!own.has("pipeline")) return own;
    }

    PipelineDraft pipeline{phase};
    add_steps(own.take_list("pipeline"), pipeline);
    if (!wraps)
      toolbox_.translate_dataset(own.drop_if("file_client_args", "{backend: disk}"), pipeline);
    note_preprocessing(pipeline, own.origin());
    return own.set("pipeline", pipeline.steps);
  }

  // The pipelines that the data preprocessor is made from.
  const PipelineDraft& for_training() const { return train_ ? *train_ : for_testing(); }
  const PipelineDraft& for_testing() const {
    if (test_) return *test_;
    return train_ ? *train_ : none_;
  }

 private:
  // A dataset with several annotation files is one dataset for each, and its other lists go with
  // them.
  static Draft split_by_file(Draft whole) {
    const Node separate = whole.take("separate_eval");
    std::vector<Draft> parts;
    for (std::size_t i = 0; i < whole.find("ann_file")->get_if<Node::List>()->size(); ++i) {
      Draft& part = parts.emplace_back(whole);
      for (const char* key :
           {"ann_file", "img_prefix", "seg_prefix", "proposal_file", "data_prefix"}) {
        if (const Node* item = whole.find(fmt::format("{}.{}", key, i))) part.set(key, *item);
      }
      if (part.find("ann_file")->get_if<Node::List>())
        part.lack("with lists within its ann_file").drop({"ann_file"});
    }
    return Draft("ConcatDataset", whole.origin())
        .set("datasets", parts)
        .set("separate_eval", separate);
  }

  void add_steps(std::vector<Draft> steps, PipelineDraft& pipeline) {
    for (Draft& step : steps) {
      const std::string type = step.type();
      step.drop_if("file_client_args", "{backend: disk}");
      if (only_formats(type)) continue;
      if (is_one_of(type, {"MultiScaleFlipAug", "MultiScaleFlipAug3D"})) {
        if (!gives_one_view(step))
          pipeline.steps.push_back(
              Draft(type, step.origin()).lack("with several scales or a flip"));
        std::vector<Draft> inner = step.take_list("transforms");
        pipeline.test_aug = std::move(step);
        add_steps(std::move(inner), pipeline);
      } else if (pipeline.normalize && !toolbox_.may_follow_normalize(type)) {
        pipeline.steps.push_back(Draft(type, step.origin()).lack("after Normalize"));
      } else if (type == "Normalize") {
        pipeline.normalize = std::move(step);
      } else {
        // A padding that the preprocessor was to do is no longer the last change of size.
        if (pipeline.pad &&
            is_one_of(type, {"Pad", "Resize", "RandomFlip", "RandomCrop", "CenterCrop"}))
          step.lack("after the Pad that follows Normalize");
        toolbox_.translate_step(std::move(step), pipeline);
      }
    }
  }

  // One data preprocessor serves all pipelines. One that does not normalise is an inner dataset's.
  void note_preprocessing(PipelineDraft& pipeline, const Origin& origin) {
    std::optional<PipelineDraft>& own = pipeline.phase == Phase::train ? train_ : test_;
    if (!own || !own->normalize) own = pipeline;
    if (pipeline.phase == Phase::train && !pipeline.normalize) return;
    if (!are_alike(pipeline.normalize, for_training().normalize)) {
      pipeline.steps.push_back(
          Draft("Normalize", pipeline.normalize ? pipeline.normalize->origin() : origin)
              .lack("with other values than in training"));
    } else if (!toolbox_.pads_by_phase() && !are_alike(pipeline.pad, for_training().pad)) {
      keep_own_padding(pipeline, origin);
    }
  }

  // A pipeline may pad further than the preprocessor does, which then has nothing left to pad.
  void keep_own_padding(PipelineDraft& pipeline, const Origin& origin) const {
    const auto divisor_of = [](const PipelineDraft& padded) {
      return padded.pad ? padded.pad->get_or<std::int64_t>("size_divisor", 1, kCount) : 1;
    };
    Draft step = pipeline.pad.value_or(Draft("Pad", origin));
    if (divisor_of(pipeline) % divisor_of(for_training()) != 0) {
      pipeline.steps.push_back(step.lack("with a smaller size_divisor than in training"));
    } else if (pipeline.pad) {
      pipeline.steps.push_back(step.set("pad_val", pipeline.colour_before_normalizing()));
    }
  }

  Toolbox& toolbox_;
  std::optional<PipelineDraft> train_;
  std::optional<PipelineDraft> test_;
  PipelineDraft none_{Phase::test};
};

void rename_loader_keys(Draft& loader) {
  for (const char* key : {"samples_per_gpu", "videos_per_gpu", "imgs_per_gpu"})
    loader.rename(key, "batch_size");
  loader.rename("workers_per_gpu", "num_workers");
}

}  // namespace

Draft translate_data_and_model(Draft data, Draft model, const Draft& evaluation, Toolbox& toolbox) {
  const Named<Phase> phases{{"train", Phase::train}, {"val", Phase::val}, {"test", Phase::test}};
  Draft shared = data;
  for (const std::string& name : phases.names()) shared.drop({name, name + "_dataloader"});
  rename_loader_keys(shared);
  const Node batch_size = shared.take("batch_size");

  DataTranslator translator(toolbox);
  Draft result(Node{{}, data.origin()});
  for (const auto& [name, phase] : phases) {
    if (!data.has(name)) continue;
    Draft loader = shared;
    if (phase != Phase::train) loader.drop({"drop_last", "shuffle"});
    data.edit(name,
              [&](Draft& dataset) { loader.set("batch_size", dataset.take("samples_per_gpu")); });
    Draft own = data.take(name + "_dataloader");
    rename_loader_keys(own);
    loader.update(own).set("dataset", translator.dataset(data.take(name), phase));
    loader.set("sampler.type", Json("DefaultSampler"))
        .set("sampler.shuffle", Json(loader.take_or("shuffle", phase == Phase::train)));
    if (phase == Phase::train && !loader.has("batch_size")) loader.set("batch_size", batch_size);
    toolbox.translate_loader(loader, phase, batch_size);
    result.set(name + "_dataloader", loader);
    if (phase == Phase::train) continue;
    result.set(name + "_evaluator",
               toolbox.translate_evaluation(evaluation, *loader.find("dataset")));
    result.set(name + "_cfg", Json::object());
  }
  toolbox.translate_model(model, translator.for_training(), translator.for_testing());
  return Draft(Node{{}, data.origin()}).set("model", model).update(result);
}

}  // namespace keel::translation
