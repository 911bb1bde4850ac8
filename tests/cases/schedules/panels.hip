// A product of two panels. Each lane keeps a row of sums, and the right panel passes through LDS.
#define LANE __builtin_amdgcn_workitem_id_x()

constexpr int Depth = 4;

template <int Columns> __attribute__((device, always_inline))
void multiply(const double *left, const double *right, double *out, int pitch, int count) {
  __attribute__((shared)) double tile[16][Columns];
  double sums[Columns] = {};
  left += LANE;
  for (int step = 0; step < count; step += 16) {
    for (int row = LANE / 4; row < 16; row += 4)
      for (int column = LANE % 4; column < Columns; column += 4)
        tile[row][column] = right[step + row + column * pitch];
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    __builtin_amdgcn_s_barrier();
#pragma unroll
    for (int row = 0; row < 16; row += Depth) {
      double factors[Depth];
#pragma unroll
      for (int k = 0; k < Depth; ++k)
        factors[k] = left[(step + row + k) * pitch];
#pragma unroll
      for (int k = 0; k < Depth; ++k)
#pragma unroll
        for (int column = 0; column < Columns; ++column)
          sums[column] += factors[k] * tile[row + k][column];
    }
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    __builtin_amdgcn_s_barrier();
  }
#pragma unroll
  for (int column = 0; column < Columns; ++column)
    out[LANE + column * pitch] = sums[column];
}

#define PANEL(Columns)                                                                   \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 256))) void           \
  panel_##Columns(const double *left, const double *right, double *out, int pitch, int count) { \
    multiply<Columns>(left, right, out, pitch, count);                                   \
  }
PANEL(14)
PANEL(20)
