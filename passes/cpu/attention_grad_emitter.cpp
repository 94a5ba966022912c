// The gradients of attention, from blocks of scores that are computed again.
//
// A task has one head of the keys to itself, so nothing is summed across threads. For each block of
// keys it goes through the rows, and keeps the gradients of those keys and values in the cache.

#include "passes/codegen/elementary.h"
#include "passes/cpu/attention_blocks.h"
#include "passes/cpu/lines.h"

namespace abele::passes::cpu {
namespace {

using codegen::Lanes;
using codegen::Span;
using Block = AttentionBlocks::Block;
using Buffer = AttentionBlocks::Buffer;
using Head = AttentionBlocks::Head;
using Update = AttentionBlocks::Update;

/// Five buffers have a line for each, and should stay in the second-level cache.
constexpr int64_t kKeysPerBlock = 128;

class AttentionGradEmitter {
 public:
  AttentionGradEmitter(CpuKernel& kernel, ir::AttentionGradOp op)
      : kernel_(kernel),
        b_(kernel.b),
        op_(op),
        a_(op.describe()),
        blocks_(kernel, a_, kKeysPerBlock),
        lanes_(kernel.lanes()),
        keys_(for_keys(a_.key_size())),
        of_keys_(for_keys(a_.key_size())),
        of_values_(for_keys(a_.value_size())),
        transposed_keys_(blocks_.allocate(a_.key_size(), blocks_.keys_per_block())),
        transposed_values_(blocks_.allocate(a_.value_size(), blocks_.keys_per_block())),
        queries_(for_rows(a_.key_size())),
        of_queries_(for_rows(a_.key_size())),
        of_outputs_(for_rows(a_.value_size())),
        means_(for_rows(lanes_)),
        weights_(for_rows(blocks_.keys_per_block())),
        of_products_(for_rows(blocks_.keys_per_block())) {}

  void emit() {
    kernel_.for_each_task(a_.batch() * a_.groups(),
                          blocks_.instructions(3 * a_.key_size() + 2 * a_.value_size()),
                          [&](Index task) { emit_task(blocks_.head(task)); });
  }

 private:
  Buffer for_keys(int64_t columns) { return blocks_.allocate(blocks_.keys_per_block(), columns); }
  Buffer for_rows(int64_t columns) { return blocks_.allocate(blocks_.rows_per_block(), columns); }

  void emit_task(const Head& head) {
    codegen::for_each(b_, 0, blocks_.rows(), 1, [&](Index row) {
      if (CpuKernel::stores(op_.getOfQ())) {
        clear_line(kernel_, blocks_.query_line(op_.getOfQ(), head, row), a_.key_size());
      }
      if (CpuKernel::stores(op_.getOfScores())) {
        clear_line(kernel_, blocks_.score_line(op_.getOfScores(), head, row), a_.keys());
      }
    });

    const Index overreach = find_overreach(head);
    blocks_.for_each_key_block([&](const Span& keys) {
      blocks_.copy_keys(a_.k, head, keys, keys_);
      blocks_.transpose_keys(a_.k, head, keys, transposed_keys_);
      blocks_.transpose_keys(a_.v, head, keys, transposed_values_);
      for (const Buffer& sums : {of_keys_, of_values_}) {
        clear_line(kernel_, sums.start, blocks_.keys_per_block() * sums.stride);
      }
      blocks_.for_each_block(Span::whole(blocks_.rows()), keys, overreach,
                             [&](const Block& block) { add_block(head, block); });
      store_keys(of_keys_, keys, op_.getOfK(), head);
      store_keys(of_values_, keys, op_.getOfV(), head);
    });
  }

  Index find_overreach(const Head& head) {
    const Matrix keys = blocks_.key_lines(a_.k, head);
    const auto key = [&](Index number) { return keys.row(number); };
    const auto query = [&](Index row) { return blocks_.query_line(a_.q, head, row); };
    const auto grad = [&](Index row) { return blocks_.query_line(op_.getGrad(), head, row); };
    const auto total = [&](Index row) { return blocks_.score_line(op_.getTotal(), head, row); };
    return blocks_.overreach({{a_.keys(), a_.key_size(), key},
                              {blocks_.rows(), a_.key_size(), query},
                              {blocks_.rows(), a_.value_size(), grad},
                              {blocks_.rows(), 1, total}});
  }

  void add_block(const Head& head, const Block& block) {
    const auto for_each_row = [&](llvm::function_ref<void(Index, Index)> body) {
      codegen::for_each(b_, 0, block.count, 1, [&](Index i) { body(block.first + i, i); });
    };
    for_each_row([&](Index row, Index i) { fetch_row(head, row, i); });
    blocks_.score(head, block, queries_, transposed_keys_, weights_);
    blocks_.multiply({of_outputs_.start, 1, of_outputs_.stride}, transposed_values_,
                     a_.value_size(), of_products_, block.count, block.visible, Update::store);
    for_each_row([&](Index row, Index i) { pass_through_softmax(head, block, row, i); });

    const auto add_for_keys = [&](const Buffer& pairs, const Buffer& rows, const Buffer& sums) {
      blocks_.multiply({pairs.start, pairs.stride, 1}, rows, block.count, sums, block.visible,
                       sums.columns, Update::add);
    };
    if (CpuKernel::stores(op_.getOfV())) add_for_keys(weights_, of_outputs_, of_values_);
    if (CpuKernel::stores(op_.getOfK())) add_for_keys(of_products_, queries_, of_keys_);
    if (!CpuKernel::stores(op_.getOfQ())) return;
    blocks_.multiply({of_products_.start, 1, of_products_.stride}, keys_, block.visible,
                     of_queries_, block.count, of_queries_.columns, Update::store);
    for_each_row([&](Index row, Index i) {
      const Pointer sum = blocks_.query_line(op_.getOfQ(), head, row);
      codegen::for_each_vector(
          b_, Span::whole(a_.key_size()), lanes_, [&](Index column, int64_t width) {
            add_to(b_, sum + column, (of_queries_.row(i) + column).load(width));
          });
    });
  }

  /// A statistic of `row`, in each of `width` lanes.
  Lanes statistic(mlir::Value tensor, const Head& head, Index row, int64_t width) const {
    return blocks_.load(blocks_.score_line(tensor, head, row), width, /*stride=*/0);
  }

  void fetch_row(const Head& head, Index row, Index i) {
    copy_line(kernel_, blocks_.query_line(a_.q, head, row), a_.key_size(), queries_.row(i));
    const Pointer grads = blocks_.query_line(op_.getGrad(), head, row);
    const Pointer outputs = blocks_.query_line(op_.getOutput(), head, row);
    const Lanes terms = sum_over_line(kernel_, a_.value_size(), [&](Index column, int64_t width) {
      const Lanes sees_nothing = equal(statistic(op_.getTotal(), head, row, width), 0);
      const Lanes grad = select(sees_nothing, 0, blocks_.load(grads + column, width));
      (of_outputs_.row(i) + column).store(grad.value());
      return grad * blocks_.load(outputs + column, width);
    });
    means_.row(i).store(blocks_.sum_lanes(terms).value());
  }

  /// Turns a row's scores into weights, and the weights' gradients into those of q k^T.
  void pass_through_softmax(const Head& head, const Block& block, Index row, Index i) {
    const Lanes total = statistic(op_.getTotal(), head, row, lanes_);
    const Lanes sees_nothing = equal(total, 0);
    const Lanes shift = select(sees_nothing, 0, statistic(op_.getPeak(), head, row, lanes_));
    const Lanes share = select(sees_nothing, 0, total.like(1) / total);
    const Lanes mean = blocks_.load(means_.row(i), lanes_);
    const bool stores_scores = CpuKernel::stores(op_.getOfScores());

    codegen::for_each(b_, 0, block.visible, lanes_, [&](Index key) {
      const Lanes score = blocks_.load(weights_.row(i) + key, lanes_);
      const Lanes weight = emit_exp(score - shift) * share;
      const Lanes of_weight = blocks_.load(of_products_.row(i) + key, lanes_);
      const Lanes of_score = select(equal(score, kHiddenScore), 0, weight * (of_weight - mean));
      (weights_.row(i) + key).store(weight.value());
      (of_products_.row(i) + key).store((stores_scores ? of_score : of_score * a_.scale).value());
    });
    if (!stores_scores) return;

    const Pointer sums = blocks_.score_line(op_.getOfScores(), head, row);
    codegen::for_each_vector(b_, blocks_.visible_vectors(block), lanes_,
                             [&](Index key, int64_t width) {
                               const Pointer place = of_products_.row(i) + (key - block.keys.begin);
                               const Lanes of_score = blocks_.load(place, width);
                               add_to(b_, sums + key, of_score.value());
                               place.store((of_score * a_.scale).value());
                             });
  }

  void store_keys(const Buffer& sums, const Span& keys, mlir::Value result, const Head& head) {
    if (!CpuKernel::stores(result)) return;
    const Matrix lines = blocks_.key_lines(result, head);
    codegen::for_each(b_, keys.begin, keys.end, 1, [&](Index key) {
      copy_line(kernel_, sums.row(key - keys.begin), sums.columns, lines.row(key));
    });
  }

  CpuKernel& kernel_;
  codegen::ArithBuilder& b_;
  ir::AttentionGradOp op_;
  ir::Attention a_;
  AttentionBlocks blocks_;
  int64_t lanes_;
  Buffer keys_;
  Buffer of_keys_;
  Buffer of_values_;
  Buffer transposed_keys_;
  Buffer transposed_values_;
  Buffer queries_;
  Buffer of_queries_;
  Buffer of_outputs_;
  /// For each row, in every lane: the weighted mean of its weights' gradients.
  Buffer means_;
  /// The scores at first.
  Buffer weights_;
  /// The weights' gradients at first.
  Buffer of_products_;
};

}  // namespace

void emit_attention(CpuKernel& kernel, ir::AttentionGradOp op) {
  AttentionGradEmitter(kernel, op).emit();
}

}  // namespace abele::passes::cpu
