#include "models/backbones/beit.h"

#include <algorithm>
#include <cmath>

#include "models/nn/fill.h"
#include "models/nn/position_bias.h"
#include "runtime/model/recompute.h"

namespace keel {
namespace {

// Adds a learnt bias for each offset between two patches. Queries and values may have a bias, and
// keys never do.
class BeitAttention final : public SelfAttention {
 public:
  BeitAttention(const TransformerShape& shape, PatchGrid window, bool has_bias)
      : SelfAttention(shape), window_(window) {
    if (has_bias) {
      query_bias_ = register_parameter("q_bias", at::empty({shape.width}));
      value_bias_ = register_parameter("v_bias", at::empty({shape.width}));
    }
    table_ = register_parameter("relative_position_bias_table",
                                at::empty({table_rows(window), shape.heads}));
    const std::int64_t tokens = window.rows * window.columns + 1;
    index_ = register_buffer("relative_position_index", at::empty({tokens, tokens}, at::kLong));
  }

  void reset(RandomKey /*key*/) override {
    for (const at::Tensor& parameter : parameters(/*recurse=*/false)) parameter.zero_();
    index_.copy_(position_index(window_));
  }

 private:
  at::Tensor project(const at::Tensor& tokens, const ForwardContext& context) const override {
    const at::Tensor bias = query_bias_.defined()
                                ? at::cat({query_bias_, at::zeros_like(value_bias_), value_bias_})
                                : at::Tensor();
    return qkv().forward(tokens, bias, context);
  }

  at::Tensor score_bias(PatchGrid grid) const override {
    return spread_position_bias(table_, window_, grid);
  }

  PatchGrid window_;
  at::Tensor query_bias_;
  at::Tensor value_bias_;
  at::Tensor table_;
  // Keel never reads this index. Upstream's checkpoints have it, and upstream expects it in Keel's.
  at::Tensor index_;
};

PatchGrid read_window(const Options& options, std::int64_t patch_size) {
  constexpr std::int64_t kMaxPatches = 128L * 128;
  const auto sides = options.one_or_many<std::int64_t>("img_size", {224},
                                                       {static_cast<double>(patch_size), 16384});
  if (sides.empty() || sides.size() > 2) options.fail("img_size", "needs one side or two");
  const PatchGrid window{sides.front() / patch_size, sides.back() / patch_size};
  if (window.rows * window.columns > kMaxPatches) {
    options.fail("img_size", fmt::format("makes {} patches, and the limit is {}",
                                         window.rows * window.columns, kMaxPatches));
  }
  return window;
}

TransformerShape read_beit_shape(const Options& options) {
  const auto width = options.get_or<std::int64_t>("embed_dims", 768, {1, 16384});
  const auto heads = options.get_or<std::int64_t>("num_heads", 12, kCount);
  if (width % heads != 0) {
    options.fail("num_heads", fmt::format("must divide embed_dims, which is {}", width));
  }
  options.supports_only("num_fcs", "2");
  options.section("act_cfg").one_of("type", {"GELU"});
  const Options norm = options.section("norm_cfg");
  norm.one_of("type", {"LN"});
  norm.supports_only("requires_grad", "true");
  options.inapplicable({"norm_eval"});  // LayerNorm is the same in both modes.
  return {.width = width,
          .heads = heads,
          .hidden_width = width * options.get_or<std::int64_t>("mlp_ratio", 4, {1, 64}),
          .has_qkv_bias = false,
          .norm_eps = norm.get_or("eps", 1e-5, kPositive),
          .layer_scale = options.get_or("init_values", 0.1),
          .scales_belong_to_block = true,
          .attention_dropout = options.get_or("attn_drop_rate", 0.0, {0, 0.99})};
}

// Turns a weight's name in the files that BEiT's authors publish into upstream's name.
std::string in_upstream_words(std::string name) {
  for (const auto& [theirs, ours] :
       Named<std::string>{{"patch_embed.proj.", "patch_embed.projection."},
                          {"blocks.", "layers."},
                          {".norm1.", ".ln1."},
                          {".norm2.", ".ln2."},
                          {".mlp.fc1.", ".ffn.layers.0.0."},
                          {".mlp.fc2.", ".ffn.layers.1."}}) {
    if (const auto at = name.find(theirs); at != std::string::npos) {
      name.replace(at, theirs.size(), ours);
    }
  }
  return name;
}

bool is_position_index(const TensorMap::value_type& entry) {
  return entry.first.ends_with("relative_position_index");
}

}  // namespace

Beit::Beit(const Options& options, const Context& context)
    : init_(options),
      size_origin_(options.where("img_size")),
      patch_size_(options.get_or<std::int64_t>("patch_size", 16, {1, 256})),
      window_(read_window(options, patch_size_)) {
  TransformerShape shape = read_beit_shape(options);
  class_token_ = register_parameter("cls_token", at::empty({1, 1, shape.width}));
  read_backbone_basics(options, context, init_);
  const auto patches = add<Layer>("patch_embed");
  embedding_ = patches->add<Conv2d>(
      "projection", ConvShape{context.in_channels, shape.width, patch_size_, patch_size_, 1, 0},
      ConvStyle{.bias = true});
  if (options.get_or("patch_norm", false)) {
    embedding_norm_ = patches->add<LayerNorm>("norm", shape.width, shape.norm_eps);
  }

  // The rate of stochastic depth rises evenly from the first block to the last, in float32.
  const auto depth = options.get_or<std::int64_t>("num_layers", 12, {1, 256});
  const at::Tensor rates = at::linspace(0, options.get_or("drop_path_rate", 0.0, {0, 0.99}), depth);
  const auto layers = add<Layer>("layers");
  for (std::int64_t i = 0; i < depth; ++i) {
    shape.drop_path_rate = rates[i].item<double>();
    blocks_.push_back(layers->add<TransformerBlock>(
        std::to_string(i), shape,
        std::make_unique<BeitAttention>(shape, window_, options.get_or("qv_bias", true))));
  }
  if (options.get_or("final_norm", false)) {
    final_norm_ = add<LayerNorm>("ln1", shape.width, shape.norm_eps);
  }

  out_indices_ =
      options.one_or_many<std::int64_t>("out_indices", {-1}, {-1, static_cast<double>(depth - 1)});
  if (out_indices_.empty()) options.fail("out_indices", "is empty");
  std::ranges::replace(out_indices_, -1, depth - 1);
}

std::vector<std::int64_t> Beit::out_channels() const {
  std::vector<std::int64_t> channels(out_indices_.size(), class_token_.size(2));
  return channels;
}

PatchGrid Beit::grid_of(at::IntArrayRef size) const {
  const PatchGrid grid{size[0] / patch_size_, size[1] / patch_size_};
  const auto [rows, columns] = window_;
  if (grid.rows > rows || grid.columns > columns || grid.rows * grid.columns == 0) {
    throw InputError(
        "{0}: BEiT takes images from {1} pixels a side up to its img_size of [{2}, {3}], and got "
        "one of [{4}, {5}]\nCrop to that size in training, and evaluate with "
        "`test_cfg: {{mode: slide, crop_size: [{2}, {3}], stride: [{6}, {7}]}}`.",
        size_origin_, patch_size_, rows * patch_size_, columns * patch_size_, size[0], size[1],
        rows * patch_size_ * 2 / 3, columns * patch_size_ * 2 / 3);
  }
  return grid;
}

Features Beit::forward(const at::Tensor& images, const ForwardContext& context) const {
  const PatchGrid grid = grid_of(images.sizes().slice(2));
  at::Tensor tokens = embedding_->forward(images, context).permute({0, 2, 3, 1}).flatten(1, 2);
  if (embedding_norm_) tokens = embedding_norm_->forward(tokens, context);
  tokens =
      at::cat({class_token_.expand({images.size(0), 1, -1}), tokens.to(class_token_.dtype())}, 1);
  Features features;
  for (std::int64_t i = 0; i < std::ssize(blocks_); ++i) {
    tokens = run_block(*blocks_[i], tokens, context, grid);
    if (final_norm_ && i + 1 == std::ssize(blocks_)) tokens = final_norm_->forward(tokens, context);
    const at::Tensor patches = tokens.slice(1, 1).unflatten(1, {grid.rows, grid.columns});
    features.insert(features.end(), std::ranges::count(out_indices_, i),
                    patches.permute({0, 3, 1, 2}));
  }
  return features;
}

void Beit::initialize(const InitContext& context) {
  InitConfig::from_yaml(
      "[{type: TruncNormal, layer: Linear, std: 0.02}, {type: Kaiming, layer: Conv2d, mode: "
      "fan_in}]")
      .apply(*this, context);
  fill_truncated_normal(class_token_, 0, 0.02, -2, 2, context.key.fold(path()));
  if (!init_.pretrained()) {
    init_.apply(*this, context);
    return;
  }
  TensorMap target = weights();
  std::erase_if(target, is_position_index);
  WeightSource source = *init_.pretrained();
  source.adapt = [&](const TensorMap& file) { return adapt(file, context.log); };
  context.load(target, source);
}

TensorMap Beit::adapt(const TensorMap& file, Log& log) const {
  constexpr std::string_view kTable = "relative_position_bias_table";
  TensorMap result;
  for (const auto& [name, tensor] : file) result[in_upstream_words(name)] = tensor;
  std::erase_if(result, is_position_index);
  // Before fine-tuning, the authors' models share one table among their layers.
  if (const auto shared = result.extract(fmt::format("rel_pos_bias.{}", kTable))) {
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      result.emplace(fmt::format("layers.{}.attn.{}", i, kTable), shared.mapped());
    }
  }
  int resized = 0;
  for (auto& [name, tensor] : result) {
    if (!name.ends_with(kTable) || tensor.sizes().empty()) continue;
    if (tensor.size(0) == table_rows(window_)) continue;
    if (const auto table = resize_position_table(tensor, window_)) {
      tensor = *table;
      ++resized;
    }
  }
  if (resized > 0) {
    log.info("Resized {} tables of position bias for {} by {} patches", resized, window_.rows,
             window_.columns);
  }
  return result;
}

}  // namespace keel
