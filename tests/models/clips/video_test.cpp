#include <sys/stat.h>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
}

#include "models/clips/frame_source.h"
#include "tests/models/component_test.h"

namespace keel::clips {
namespace {

constexpr int kVideoFrames = 50;

// MPEG-4 with B-frames and a keyframe in every twelve. Each frame is a lighter grey than the one
// before.
void encode_video(const fs::path& path) {
  AVFormatContext* file = nullptr;
  ASSERT_GE(avformat_alloc_output_context2(&file, nullptr, nullptr, path.c_str()), 0);
  AVCodecContext* codec = avcodec_alloc_context3(avcodec_find_encoder(AV_CODEC_ID_MPEG4));
  AVFrame* frame = av_frame_alloc();
  AVPacket* packet = av_packet_alloc();
  frame->width = codec->width = 50;
  frame->height = codec->height = 34;
  frame->format = codec->pix_fmt = AV_PIX_FMT_YUV420P;
  codec->time_base = {1, 25};
  codec->gop_size = 12;
  codec->max_b_frames = 2;
  if (file->oformat->flags & AVFMT_GLOBALHEADER) codec->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  ASSERT_GE(avcodec_open2(codec, nullptr, nullptr), 0);
  AVStream* stream = avformat_new_stream(file, nullptr);
  avcodec_parameters_from_context(stream->codecpar, codec);
  stream->time_base = codec->time_base;
  avio_open(&file->pb, path.c_str(), AVIO_FLAG_WRITE);
  ASSERT_GE(avformat_write_header(file, nullptr), 0);
  av_frame_get_buffer(frame, 0);
  for (int i = 0; i <= kVideoFrames; ++i) {
    av_frame_make_writable(frame);
    for (int plane = 0; plane < 3; ++plane) {
      std::fill_n(frame->data[plane], frame->linesize[plane] * (plane == 0 ? 34 : 17),
                  plane == 0 ? 20 + 4 * i : 128);
    }
    frame->pts = i;
    avcodec_send_frame(codec, i < kVideoFrames ? frame : nullptr);
    while (avcodec_receive_packet(codec, packet) == 0) {
      packet->duration = 1;
      av_packet_rescale_ts(packet, codec->time_base, stream->time_base);
      av_interleaved_write_frame(file, packet);
    }
  }
  av_write_trailer(file);
  avio_closep(&file->pb);
  av_packet_free(&packet);
  av_frame_free(&frame);
  avcodec_free_context(&codec);
  avformat_free_context(file);
}

using Videos = ClipTest;

TEST_F(Videos, AnyFramesInAnyOrderAreThoseOfAWholeDecoding) {
  Random random(RandomKey(1));
  for (const char* name : {"a.mp4", "a.mkv", "a.avi", "a.ts"}) {
    SCOPED_TRACE(name);
    encode_video(scratch / name);
    const auto video = open_video(scratch / name);
    ASSERT_EQ(video->count(), kVideoFrames);
    const at::Tensor numbers = at::arange(kVideoFrames);
    const at::Tensor all = video->read({numbers.const_data_ptr<std::int64_t>(), kVideoFrames});
    ASSERT_THAT(all.sizes(), testing::ElementsAre(kVideoFrames, 34, 50, 3));
    EXPECT_LT((all.to(at::kDouble).mean({1, 2, 3}) - (4 + 4 * numbers) * 255.0 / 219)
                  .abs()
                  .max()
                  .item<double>(),
              2.3);
    for (int trial = 0; trial < 25; ++trial) {
      std::vector<std::int64_t> frames(1 + random.below(6));
      for (std::int64_t& frame : frames) frame = random.below(kVideoFrames);
      EXPECT_TRUE(video->read(frames).equal(all.index_select(0, at::tensor(frames))))
          << fmt::format("{}", frames);
    }
  }
}

TEST_F(Videos, ABrokenOneIsNamedAndNeverWaitedFor) {
  encode_video(scratch / "whole.mp4");
  const std::string whole = contents_of(scratch / "whole.mp4");
  scratch.write("cut short.mp4", whole.substr(0, whole.size() / 2));
  scratch.write("empty.mp4", "");
  scratch.write("playlist.mp4", "ffconcat version 1.0\nfile whole.mp4\n");
  mkfifo((scratch / "pipe.mp4").c_str(), 0600);
  scratch.write("list",
                "cut short.mp4 0\nempty.mp4 0\nplaylist.mp4 1\npipe.mp4 1\nabsent 1\r\nwhole\t1\n");
  const auto data = dataset(
      "type: VideoDataset, ann_file: list, pipeline: [{type: SampleFrames, clip_len: 4}, {type: "
      "DecordDecode}]");
  for (std::int64_t i = 0; i < 5; ++i) {
    EXPECT_THAT(refusal([&] { data->load(i, RandomKey()); }), testing::StartsWith(data->name(i)));
  }
  EXPECT_EQ(data->load(5, RandomKey()).fields.at("imgs").size(0), 4);

  Random random(RandomKey(2));
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string damaged = whole;
    for (int i = 0; i < 4; ++i) {
      damaged[random.below(std::ssize(whole))] = static_cast<char>(random.bits());
    }
    scratch.write("whole.mp4", damaged);
    try {
      EXPECT_EQ(data->load(5, RandomKey(trial)).fields.at("imgs").size(0), 4);
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 10);
}

}  // namespace
}  // namespace keel::clips
