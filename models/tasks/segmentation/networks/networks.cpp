#include "models/necks/feature_pyramid.h"
#include "models/necks/fpn.h"
#include "models/necks/joint_upsampling.h"
#include "models/tasks/segmentation/networks/encoder_decoder.h"
#include "models/tasks/segmentation/parts.h"
#include "models/tasks/segmentation/transforms/views.h"

namespace keel::segmentation {

void register_networks(Registry& registry) {
  registry.add<Neck, FeaturePyramid>("mmseg.Feature2Pyramid");
  registry.add<Neck, Fpn>("mmseg.FPN");
  registry.add<Neck, JointUpsampling>("mmseg.JPU");
  register_losses(registry);
  register_adaptive_heads(registry);
  register_attention_heads(registry);
  register_deeplab_heads(registry);
  register_encoding_head(registry);
  register_fcn_heads(registry);
  register_multi_level_heads(registry);
  register_pointwise_attention_head(registry);
  register_pyramid_pooling_heads(registry);
  register_views(registry);
  for (const char* name : {"mmseg.EncoderDecoder", "mmseg.CascadeEncoderDecoder"})
    registry.add<Model, EncoderDecoder>(name);
}

}  // namespace keel::segmentation
