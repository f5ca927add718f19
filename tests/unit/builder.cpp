#include "wavesmith/builder.hpp"

#include <string>

#include "catch.hpp"
#include "wavesmith/code_object.hpp"

using namespace wavesmith;

namespace {

template <class... Arguments>
constexpr bool kAdds = requires(Builder k, Arguments... arguments) { k.s_add_u32(arguments...); };
static_assert(kAdds<Scalar, Scalar, int>);
static_assert(!kAdds<Scalar, Vector, int> && !kAdds<int, Scalar, Scalar> && !kAdds<Scalar, Scalar>);
static_assert(!kAdds<Scalar, Scalar, Label>);

bool encodes_as(Builder& k, const std::string& text) {
  const Program built = std::move(k).finish();
  return built.machine_code() == parse(text, {.chip = std::string(built.target().chip->name)}).machine_code();
}

std::string fault_of(Builder& k) {
  try {
    (void)std::move(k).finish().code_object();
  } catch (const Error& error) {
    return error.what();
  }
  return "no fault";
}

}  // namespace

TEST_CASE("The builder's operands and modifiers encode as their text does") {
  Builder k("k", make_target("gfx1201"), 64);
  const Vector v = k.vgprs(8);
  const Scalar s = k.sgprs(4);
  const Label top = k.label("top"), other = k.label("top");
  k.place(top);
  k.v_fma_f32(v[0], -v[1], (-v[2]).abs(), 0.5, {mod::clamp});
  k.v_pk_add_f16(v[0], v[1], v[2], {mod::op_sel({1, 0})});
  k.v_mov_b32(v[0], v[1], {mod::quad_perm({3, 2, 1, 0})});
  k.v_mov_b32(v[0], 0xffffffffU);
  k.v_add_f16(v[0].high(), v[1].low(), v[2].high());
  k.v_cmp_eq_u32(reg::vcc_lo, -1, v[0]);
  k.global_load_dwordx2(v.slice(0, 2), v.slice(2, 2), reg::off, {mod::offset(-8), mod::scope(mod::SCOPE_DEV)});
  k.buffer_load_b256(v, k.thread_id(), s, 0, {mod::offen});
  k.v_dual_mul_f32(v[0], v[2], v[4]);
  k.v_dual_add_f32(v[1], v[3], v[5]).dual();
  k.s_cbranch_scc0(other);
  k.s_branch(top);
  k.place(other);
  CHECK(encodes_as(k, R"(top:
    v_fma_f32 v2, -v3, |v4|, 0.5 clamp
    v_pk_add_f16 v2, v3, v4 op_sel:[1,0]
    v_mov_b32 v2, v3 quad_perm:[3,2,1,0]
    v_mov_b32 v2, -1
    v_add_f16 v2.h, v3.l, v4.h
    v_cmp_eq_u32 vcc_lo, -1, v2
    global_load_b64 v[2:3], v[4:5], off offset:-8 scope:SCOPE_DEV
    buffer_load_b128 v[2:5], v0, s[8:11], null offen
    buffer_load_b128 v[6:9], v0, s[8:11], null offen offset:16
    v_dual_mul_f32 v2, v4, v6 :: v_dual_add_f32 v3, v5, v7
    s_cbranch_scc0 other
    s_branch top
    other:)"));
}

TEST_CASE("The builder describes its kernel on every chip, in text that reads back") {
  for (const Chip& chip : chips()) {
    INFO(chip.name);
    Builder k("k", make_target(chip.name), 128);
    CHECK(k.value_argument("N", 4) == 0);
    CHECK(k.pointer_argument("true") == 8);
    CHECK(k.lds(20) == 0);
    CHECK(k.lds(4) == 32);
    k.release(k.vgprs(6));
    const Vector v = k.vgprs();
    k.v_mov_b32(v, k.group_ids(3)[2]);
    k.ds_load_b32(v, v).memory({{3}}).comment("two\nlines");
    k.ds_store_b32(v, v).comment("to mem(1)");
    k.s_barrier().comment("first").memory({{3, 1}});
    k.s_endpgm();

    const Program built = std::move(k).finish();
    const Kernel kernel = built.kernels().at(0);
    CHECK(kernel.next_free_vgpr == 8);
    CHECK(kernel.lds_bytes == 36);
    CHECK(kernel.max_workgroup_size == 128);
    CHECK(built.text().contains("// two lines mem(3)\n"));
    CHECK(built.text().contains("// to mem (1)\n"));
    CHECK(built.text().contains("// first mem(3@1)\n"));
    CHECK(parse(built.text()).code_object() == built.code_object());
  }
}

TEST_CASE("The builder reports every fault at its call") {
  Builder k("k", make_target("gfx942"), 64);
  const Vector v = k.vgprs(4);
  const int line = __LINE__;
  k.ds_read_b64(v, v[0]);
  k.ds_read_b32(v[0], v[0], {mod::offset(1 << 16)});
  const std::string fault = fault_of(k);
  CHECK(fault.contains("builder.cpp:" + std::to_string(line + 1) + ':'));
  CHECK(fault.contains("builder.cpp:" + std::to_string(line + 2) + ':'));

  Builder lost("lost", make_target("gfx942"), 64);
  lost.s_branch(lost.label("nowhere"));
  CHECK(fault_of(lost).contains("nowhere"));
}

TEST_CASE("The builder refuses misuse") {
  const Target target = make_target("gfx942");
  CHECK_THROWS_AS(Builder("a\n.long 1", target, 64), Error);
  CHECK_THROWS_AS(Builder("k", target, 0), Error);
  Builder k("k", target, 64);
  CHECK_THROWS_AS(k.comment("of nothing"), Error);
  CHECK_THROWS_AS(k.pointer_argument("a: b"), Error);
  CHECK_THROWS_AS(k.vgprs(0), Error);
  CHECK_THROWS_AS(k.vgprs(4).slice(2, 3), Error);
  CHECK_THROWS_AS(k.release(k.thread_id()), Error);
  CHECK_THROWS_AS(k.lds(1 << 20), Error);
  CHECK_THROWS_AS(mod::op_sel({2}), Error);
}
