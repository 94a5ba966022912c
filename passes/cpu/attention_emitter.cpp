// Attention that never holds more than a block of scores.
//
// A task takes some rows through the keys, block by block. Each row keeps its greatest score and
// its total weight so far, and the mean of the values under those weights. A plain sum would need
// no division until the end, but could overflow where the mean does not.

#include "passes/codegen/elementary.h"
#include "passes/cpu/attention_blocks.h"
#include "passes/cpu/lines.h"

namespace abele::passes::cpu {
namespace {

using codegen::Lanes;
using codegen::Span;
using codegen::Values;
using Block = AttentionBlocks::Block;
using Head = AttentionBlocks::Head;

/// A block's keys and values stay in the second-level cache, beside the task's rows.
constexpr int64_t kKeysPerBlock = 256;
/// Enough to repay transposing the keys, which each task does.
constexpr int64_t kBlocksPerTask = 5;

class AttentionEmitter {
 public:
  AttentionEmitter(CpuKernel& kernel, ir::AttentionOp op)
      : kernel_(kernel),
        b_(kernel.b),
        op_(op),
        a_(op.describe()),
        blocks_(kernel, a_, kKeysPerBlock),
        lanes_(kernel.lanes()),
        rows_per_task_(std::min(blocks_.rows(), kBlocksPerTask * blocks_.rows_per_block())),
        queries_(blocks_.allocate(rows_per_task_, a_.key_size())),
        keys_(blocks_.allocate(a_.key_size(), blocks_.keys_per_block())),
        values_(blocks_.allocate(blocks_.keys_per_block(), a_.value_size())),
        scores_(blocks_.allocate(blocks_.rows_per_block(), blocks_.keys_per_block())),
        means_(blocks_.allocate(rows_per_task_, a_.value_size())),
        peaks_(blocks_.allocate(rows_per_task_, lanes_)),
        totals_(blocks_.allocate(rows_per_task_, lanes_)),
        block_sums_(blocks_.allocate(blocks_.rows_per_block(), lanes_)) {}

  void emit() {
    const int64_t pieces = llvm::divideCeilSigned(blocks_.rows(), rows_per_task_);
    kernel_.for_each_task(a_.batch() * a_.groups() * pieces,
                          blocks_.instructions(a_.key_size() + a_.value_size()), [&](Index task) {
                            // Early and late rows take turns, since the late ones see more if the
                            // order is causal.
                            const Index turn = task % pieces;
                            const Index piece =
                                turn / 2 + turn % 2 * (Index(pieces - 1) - turn / 2 * 2);
                            emit_task(blocks_.head(task / pieces),
                                      Span::piece(piece, rows_per_task_, blocks_.rows()));
                          });
  }

 private:
  void emit_task(const Head& head, const Span& rows) {
    codegen::for_each(b_, rows.begin, rows.end, 1, [&](Index row) {
      const Index i = row - rows.begin;
      copy_line(kernel_, blocks_.query_line(a_.q, head, row), a_.key_size(), queries_.row(i));
      clear_line(kernel_, means_.row(i), round_up(a_.value_size(), lanes_));
      clear_line(kernel_, totals_.row(i), lanes_);
      peaks_.row(i).store(blocks_.splat(kHiddenScore, lanes_).value());
    });

    const Matrix values = blocks_.key_lines(a_.v, head);
    const auto value_line = [&](Index key) { return values.row(key); };
    const Index overreach = blocks_.overreach({{a_.keys(), a_.value_size(), value_line}});
    blocks_.for_each_key_block([&](const Span& keys) {
      codegen::if_less(b_, keys.begin, blocks_.key_limit(rows.end - 1) + overreach, [&] {
        blocks_.transpose_keys(a_.k, head, keys, keys_);
        blocks_.copy_keys(a_.v, head, keys, values_);
        blocks_.for_each_block(rows, keys, overreach, [&](const Block& block) {
          add_block(head, block, block.first - rows.begin);
        });
      });
    });
    codegen::for_each(b_, rows.begin, rows.end, 1,
                      [&](Index row) { finish_row(head, row, row - rows.begin); });
  }

  /// `top` is where the block's rows start in the task's.
  void add_block(const Head& head, const Block& block, Index top) {
    blocks_.score(head, block, queries_.from_row(top), keys_, scores_);
    // Apart, the rows of each step overlap in the CPU.
    for (const auto step : {&AttentionEmitter::raise_peak, &AttentionEmitter::exponentiate,
                            &AttentionEmitter::normalise}) {
      codegen::for_each(b_, 0, block.count, 1, [&](Index i) { (this->*step)(block, i, top + i); });
    }
    blocks_.multiply({scores_.start, 1, scores_.stride}, values_, block.visible,
                     means_.rows_from(top), block.count, means_.columns,
                     AttentionBlocks::Update::add);
  }

  /// What is taken off a row's scores. One that has seen nothing yet must not get inf - inf.
  static Lanes shift_for(Lanes peak) { return select(equal(peak, kHiddenScore), 0, peak); }

  bool has_one_block() const { return a_.keys() <= blocks_.keys_per_block(); }

  /// A NaN is passed over here, and spoils the row's total later.
  void raise_peak(const Block& block, Index i, Index row) {
    const auto greater = [](Lanes x, Lanes y) { return at_least(x, y); };
    const Lanes before = blocks_.load(peaks_.row(row), lanes_);
    const Values greatest = codegen::accumulate(
        b_, 0, block.visible, lanes_, {before.value()}, [&](Index key, const Values& so_far) {
          const Lanes score = blocks_.load(scores_.row(i) + key, lanes_);
          return Values{greater({b_, so_far.front()}, score).value()};
        });
    const Lanes peak = blocks_.fold({b_, greatest.front()}, greater);
    peaks_.row(row).store(peak.value());
    if (!has_one_block()) scale(totals_.row(row), emit_exp(before - shift_for(peak)));
  }

  void exponentiate(const Block& block, Index i, Index row) {
    const Lanes shift = shift_for(blocks_.load(peaks_.row(row), lanes_));
    const Values sum = codegen::accumulate(
        b_, 0, block.visible, lanes_, {blocks_.splat(0, lanes_).value()},
        [&](Index key, const Values& so_far) {
          const Lanes weight = emit_exp(blocks_.load(scores_.row(i) + key, lanes_) - shift);
          (scores_.row(i) + key).store(weight.value());
          return Values{(weight + Lanes(b_, so_far.front())).value()};
        });
    block_sums_.row(i).store(sum.front());
  }

  void normalise(const Block& block, Index i, Index row) {
    const Lanes before = blocks_.load(totals_.row(row), lanes_);
    const Lanes total = before + blocks_.sum_lanes(blocks_.load(block_sums_.row(i), lanes_));
    totals_.row(row).store(total.value());
    const Lanes share = select(equal(total, 0), 0, total.like(1) / total);
    codegen::for_each(b_, 0, block.visible, lanes_,
                      [&](Index key) { scale(scores_.row(i) + key, share); });
    if (has_one_block()) return;
    // A block that adds nothing must change nothing.
    const Lanes kept = select(equal(before, total), 1, before * share);
    codegen::for_each(b_, 0, means_.columns, lanes_,
                      [&](Index column) { scale(means_.row(row) + column, kept); });
  }

  void scale(const Pointer& vector, Lanes factor) {
    vector.store((blocks_.load(vector, lanes_) * factor).value());
  }

  void finish_row(const Head& head, Index row, Index i) {
    for (const auto& [result, kept] :
         {std::pair(op_.getPeak(), peaks_), std::pair(op_.getTotal(), totals_)}) {
      if (CpuKernel::stores(result))
        blocks_.score_line(result, head, row).store(kept.row(i).load(1));
    }
    if (!CpuKernel::stores(op_.getOutput())) return;

    const Pointer output = blocks_.query_line(op_.getOutput(), head, row);
    codegen::for_each_vector(
        b_, Span::whole(a_.value_size()), lanes_, [&](Index column, int64_t width) {
          const Lanes sees_nothing = equal(blocks_.load(totals_.row(i), width), 0);
          const Lanes mean = blocks_.load(means_.row(i) + column, width);
          (output + column).store(select(sees_nothing, 0, mean).value());
        });
  }

  CpuKernel& kernel_;
  codegen::ArithBuilder& b_;
  ir::AttentionOp op_;
  ir::Attention a_;
  AttentionBlocks blocks_;
  int64_t lanes_;
  int64_t rows_per_task_;
  AttentionBlocks::Buffer queries_;
  /// Transposed.
  AttentionBlocks::Buffer keys_;
  AttentionBlocks::Buffer values_;
  AttentionBlocks::Buffer scores_;
  AttentionBlocks::Buffer means_;
  /// A vector for each row, with the same number in every lane.
  AttentionBlocks::Buffer peaks_;
  AttentionBlocks::Buffer totals_;
  /// For each row of a block, a vector whose lanes add up to its weights there.
  AttentionBlocks::Buffer block_sums_;
};

}  // namespace

void emit_attention(CpuKernel& kernel, ir::AttentionOp op) { AttentionEmitter(kernel, op).emit(); }

}  // namespace abele::passes::cpu
