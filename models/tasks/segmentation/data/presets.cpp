#include "models/tasks/segmentation/data/presets.h"

#include <array>

#include "runtime/core/text.h"

namespace keel::segmentation {
namespace {

std::vector<std::string> split_names(std::string_view text) {
  const std::vector<std::string_view> names = split(text, ',');
  return {names.begin(), names.end()};
}

// Pascal VOC deals a label's bits out to the three channels, from their top bits down.
Rgb voc_colour(std::uint32_t label) {
  Rgb colour = 0;
  for (std::uint32_t bit = 0; bit < 8; ++bit) {
    colour |= (label >> bit & 1U) << (23 - bit % 3 * 8 - bit / 3);
  }
  return colour;
}

}  // namespace

Preset ade20k_preset() {
  constexpr std::string_view kNames =
      "wall,building,sky,floor,tree,ceiling,road,bed ,windowpane,grass,cabinet,sidewalk,"
      "person,earth,door,table,mountain,plant,curtain,chair,car,water,painting,sofa,shelf,"
      "house,sea,mirror,rug,field,armchair,seat,fence,desk,rock,wardrobe,lamp,bathtub,"
      "railing,cushion,base,box,column,signboard,chest of drawers,counter,sand,sink,"
      "skyscraper,fireplace,refrigerator,grandstand,path,stairs,runway,case,pool table,"
      "pillow,screen door,stairway,river,bridge,bookcase,blind,coffee table,toilet,flower,"
      "book,hill,bench,countertop,stove,palm,kitchen island,computer,swivel chair,boat,bar,"
      "arcade machine,hovel,bus,towel,light,truck,tower,chandelier,awning,streetlight,"
      "booth,television receiver,airplane,dirt track,apparel,pole,land,bannister,escalator,"
      "ottoman,bottle,buffet,poster,stage,van,ship,fountain,conveyer belt,canopy,washer,"
      "plaything,swimming pool,stool,barrel,basket,waterfall,tent,bag,minibike,cradle,oven,"
      "ball,food,step,tank,trade name,microwave,pot,animal,bicycle,lake,dishwasher,screen,"
      "blanket,sculpture,hood,sconce,vase,traffic light,tray,ashcan,fan,pier,crt screen,"
      "plate,monitor,bulletin board,shower,radiator,glass,clock,flag";
  return {.classes = split_names(kNames), .reduce_zero_label = true};
}

Preset cityscapes_preset(bool has_raw_ids) {
  struct Class {
    const char* name;
    std::int64_t raw_id;
    Rgb colour;
  };
  constexpr auto kClasses = std::to_array<Class>({{"road", 7, 0x804080},
                                                  {"sidewalk", 8, 0xf423e8},
                                                  {"building", 11, 0x464646},
                                                  {"wall", 12, 0x66669c},
                                                  {"fence", 13, 0xbe9999},
                                                  {"pole", 17, 0x999999},
                                                  {"traffic light", 19, 0xfaaa1e},
                                                  {"traffic sign", 20, 0xdcdc00},
                                                  {"vegetation", 21, 0x6b8e23},
                                                  {"terrain", 22, 0x98fb98},
                                                  {"sky", 23, 0x4682b4},
                                                  {"person", 24, 0xdc143c},
                                                  {"rider", 25, 0xff0000},
                                                  {"car", 26, 0x00008e},
                                                  {"truck", 27, 0x000046},
                                                  {"bus", 28, 0x003c64},
                                                  {"train", 31, 0x005064},
                                                  {"motorcycle", 32, 0x0000e6},
                                                  {"bicycle", 33, 0x770b20}});
  Preset preset;
  for (std::int64_t id = 0; has_raw_ids && id < kClasses.back().raw_id; ++id) {
    preset.label_map[id] = kVoid;
  }
  for (const auto& [name, raw_id, colour] : kClasses) {
    const std::int64_t label = std::ssize(preset.classes);
    preset.classes.emplace_back(name);
    preset.palette[colour] = label;
    if (has_raw_ids) preset.label_map[raw_id] = label;
  }
  return preset;
}

Preset voc_preset() {
  constexpr std::string_view kNames =
      "background,aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,diningtable,dog,"
      "horse,motorbike,person,pottedplant,sheep,sofa,train,tvmonitor";
  Preset preset{.classes = split_names(kNames), .palette = {{voc_colour(kVoid), kVoid}}};
  for (std::int64_t label = 0; label < std::ssize(preset.classes); ++label) {
    preset.palette[voc_colour(label)] = label;
  }
  return preset;
}

Preset pascal_context_preset(bool has_background) {
  constexpr std::string_view kNames =
      "background,aeroplane,bag,bed,bedclothes,bench,bicycle,bird,boat,book,bottle,building,"
      "bus,cabinet,car,cat,ceiling,chair,cloth,computer,cow,cup,curtain,dog,door,fence,floor,"
      "flower,food,grass,ground,horse,keyboard,light,motorbike,mountain,mouse,person,plate,"
      "platform,pottedplant,road,rock,sheep,shelves,sidewalk,sign,sky,snow,sofa,table,track,"
      "train,tree,truck,tvmonitor,wall,water,window,wood";
  return {.classes = split_names(has_background ? kNames : kNames.substr(kNames.find(',') + 1)),
          .reduce_zero_label = !has_background};
}

Preset coco_stuff_preset() {
  constexpr std::string_view kNames =
      "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,"
      "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,"
      "backpack,umbrella,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
      "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,cup,"
      "fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,"
      "cake,chair,couch,potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,"
      "cell phone,microwave,oven,toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,"
      "hair drier,toothbrush,banner,blanket,branch,bridge,building-other,bush,cabinet,cage,"
      "cardboard,carpet,ceiling-other,ceiling-tile,cloth,clothes,clouds,counter,cupboard,"
      "curtain,desk-stuff,dirt,door-stuff,fence,floor-marble,floor-other,floor-stone,"
      "floor-tile,floor-wood,flower,fog,food-other,fruit,furniture-other,grass,gravel,"
      "ground-other,hill,house,leaves,light,mat,metal,mirror-stuff,moss,mountain,mud,napkin,"
      "net,paper,pavement,pillow,plant-other,plastic,platform,playingfield,railing,railroad,"
      "river,road,rock,roof,rug,salad,sand,sea,shelf,sky-other,skyscraper,snow,solid-other,"
      "stairs,stone,straw,structural-other,table,tent,textile-other,towel,tree,vegetable,"
      "wall-brick,wall-concrete,wall-other,wall-panel,wall-stone,wall-tile,wall-wood,"
      "water-other,waterdrops,window-blind,window-other,wood";
  return {.classes = split_names(kNames)};
}

Preset loveda_preset() {
  return {.classes = split_names("background,building,road,water,barren,forest,agricultural"),
          .reduce_zero_label = true};
}

Preset isprs_preset() {
  return {.classes = split_names("impervious_surface,building,low_vegetation,tree,car,clutter"),
          .reduce_zero_label = true};
}

Preset isaid_preset() {
  constexpr std::string_view kNames =
      "background,ship,store_tank,baseball_diamond,tennis_court,basketball_court,"
      "Ground_Track_Field,Bridge,Large_Vehicle,Small_Vehicle,Helicopter,Swimming_pool,"
      "Roundabout,Soccer_ball_field,plane,Harbor";
  return {.classes = split_names(kNames)};
}

Preset vessels_preset() { return {.classes = {"background", "vessel"}}; }

Preset duts_preset() { return {.classes = {"background", "foreground"}, .binarize = 128}; }

}  // namespace keel::segmentation
