; ModuleID = 'examples/src/gemm.hip'
source_filename = "examples/src/gemm.hip"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

$_Z5sgemmILi4ELi8EEvPKfS1_Pfj = comdat any

$_Z5sgemmILi8ELi8EEvPKfS1_Pfj = comdat any

$_ZZ5sgemmILi4ELi8EEvPKfS1_PfjE7a_panel = comdat any

$_ZZ5sgemmILi4ELi8EEvPKfS1_PfjE7b_panel = comdat any

$_ZZ5sgemmILi8ELi8EEvPKfS1_PfjE7a_panel = comdat any

$_ZZ5sgemmILi8ELi8EEvPKfS1_PfjE7b_panel = comdat any

@_ZZ5sgemmILi4ELi8EEvPKfS1_PfjE7a_panel = linkonce_odr hidden local_unnamed_addr addrspace(3) global [4 x [16 x <4 x float>]] undef, comdat, align 16
@_ZZ5sgemmILi4ELi8EEvPKfS1_PfjE7b_panel = linkonce_odr hidden local_unnamed_addr addrspace(3) global [4 x [32 x <4 x float>]] undef, comdat, align 16
@_ZZ5sgemmILi8ELi8EEvPKfS1_PfjE7a_panel = linkonce_odr hidden local_unnamed_addr addrspace(3) global [4 x [32 x <4 x float>]] undef, comdat, align 16
@_ZZ5sgemmILi8ELi8EEvPKfS1_PfjE7b_panel = linkonce_odr hidden local_unnamed_addr addrspace(3) global [4 x [32 x <4 x float>]] undef, comdat, align 16
@__hip_cuid_ = addrspace(1) global i8 0
@llvm.compiler.used = appending addrspace(1) global [1 x ptr] [ptr addrspacecast (ptr addrspace(1) @__hip_cuid_ to ptr)], section "llvm.metadata"

; Function Attrs: convergent mustprogress nofree norecurse nounwind
define protected amdgpu_kernel void @_Z5sgemmILi4ELi8EEvPKfS1_Pfj(ptr addrspace(1) noalias noundef readonly captures(none) %0, ptr addrspace(1) noalias noundef readonly captures(none) %1, ptr addrspace(1) noalias noundef writeonly captures(none) %2, i32 noundef %3) local_unnamed_addr #0 comdat {
  %5 = tail call noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
  %6 = lshr i32 %5, 4
  %7 = and i32 %5, 15
  %8 = tail call noundef i32 @llvm.amdgcn.workgroup.id.y()
  %9 = shl i32 %8, 6
  %10 = tail call noundef i32 @llvm.amdgcn.workgroup.id.x()
  %11 = shl i32 %10, 7
  %12 = icmp eq i32 %3, 0
  br i1 %12, label %13, label %15

13:                                               ; preds = %4
  %14 = shl nuw nsw i32 %7, 2
  br label %40

15:                                               ; preds = %4
  %16 = icmp samesign ult i32 %5, 64
  %17 = shl nuw nsw i32 %7, 2
  %18 = or disjoint i32 %17, %9
  %19 = getelementptr inbounds nuw [16 x <4 x float>], ptr addrspace(3) @_ZZ5sgemmILi4ELi8EEvPKfS1_PfjE7a_panel, i32 %6
  %20 = getelementptr inbounds nuw <4 x float>, ptr addrspace(3) %19, i32 %7
  %21 = icmp samesign ult i32 %5, 128
  %22 = lshr i32 %5, 5
  %23 = and i32 %5, 31
  %24 = shl nuw nsw i32 %23, 2
  %25 = or disjoint i32 %24, %11
  %26 = getelementptr inbounds nuw [32 x <4 x float>], ptr addrspace(3) @_ZZ5sgemmILi4ELi8EEvPKfS1_PfjE7b_panel, i32 %22
  %27 = getelementptr inbounds nuw <4 x float>, ptr addrspace(3) %26, i32 %23
  %28 = getelementptr inbounds nuw <4 x float>, ptr addrspace(3) @_ZZ5sgemmILi4ELi8EEvPKfS1_PfjE7a_panel, i32 %6
  %29 = getelementptr inbounds nuw <4 x float>, ptr addrspace(3) @_ZZ5sgemmILi4ELi8EEvPKfS1_PfjE7b_panel, i32 %7
  %30 = getelementptr inbounds nuw i8, ptr addrspace(3) %29, i32 256
  %31 = getelementptr inbounds nuw i8, ptr addrspace(3) %28, i32 256
  %32 = getelementptr inbounds nuw i8, ptr addrspace(3) %29, i32 512
  %33 = getelementptr inbounds nuw i8, ptr addrspace(3) %29, i32 768
  %34 = getelementptr inbounds nuw i8, ptr addrspace(3) %28, i32 512
  %35 = getelementptr inbounds nuw i8, ptr addrspace(3) %29, i32 1024
  %36 = getelementptr inbounds nuw i8, ptr addrspace(3) %29, i32 1280
  %37 = getelementptr inbounds nuw i8, ptr addrspace(3) %28, i32 768
  %38 = getelementptr inbounds nuw i8, ptr addrspace(3) %29, i32 1536
  %39 = getelementptr inbounds nuw i8, ptr addrspace(3) %29, i32 1792
  br label %84

40:                                               ; preds = %109, %13
  %41 = phi i32 [ %14, %13 ], [ %17, %109 ]
  %42 = phi <4 x float> [ zeroinitializer, %13 ], [ %201, %109 ]
  %43 = phi <4 x float> [ zeroinitializer, %13 ], [ %199, %109 ]
  %44 = phi <4 x float> [ zeroinitializer, %13 ], [ %196, %109 ]
  %45 = phi <4 x float> [ zeroinitializer, %13 ], [ %194, %109 ]
  %46 = phi <4 x float> [ zeroinitializer, %13 ], [ %191, %109 ]
  %47 = phi <4 x float> [ zeroinitializer, %13 ], [ %189, %109 ]
  %48 = phi <4 x float> [ zeroinitializer, %13 ], [ %186, %109 ]
  %49 = phi <4 x float> [ zeroinitializer, %13 ], [ %183, %109 ]
  %50 = shl nuw nsw i32 %6, 2
  %51 = add i32 %50, %9
  %52 = or disjoint i32 %41, %11
  %53 = mul i32 %51, %3
  %54 = add i32 %52, %53
  %55 = zext i32 %54 to i64
  %56 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %55
  store <4 x float> %49, ptr addrspace(1) %56, align 16
  %57 = add i32 %54, 64
  %58 = zext i32 %57 to i64
  %59 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %58
  store <4 x float> %48, ptr addrspace(1) %59, align 16
  %60 = or disjoint i32 %51, 1
  %61 = mul i32 %60, %3
  %62 = add i32 %52, %61
  %63 = zext i32 %62 to i64
  %64 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %63
  store <4 x float> %47, ptr addrspace(1) %64, align 16
  %65 = add i32 %62, 64
  %66 = zext i32 %65 to i64
  %67 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %66
  store <4 x float> %46, ptr addrspace(1) %67, align 16
  %68 = or disjoint i32 %51, 2
  %69 = mul i32 %68, %3
  %70 = add i32 %52, %69
  %71 = zext i32 %70 to i64
  %72 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %71
  store <4 x float> %45, ptr addrspace(1) %72, align 16
  %73 = add i32 %70, 64
  %74 = zext i32 %73 to i64
  %75 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %74
  store <4 x float> %44, ptr addrspace(1) %75, align 16
  %76 = or disjoint i32 %51, 3
  %77 = mul i32 %76, %3
  %78 = add i32 %52, %77
  %79 = zext i32 %78 to i64
  %80 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %79
  store <4 x float> %43, ptr addrspace(1) %80, align 16
  %81 = add i32 %78, 64
  %82 = zext i32 %81 to i64
  %83 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %82
  store <4 x float> %42, ptr addrspace(1) %83, align 16
  ret void

84:                                               ; preds = %15, %109
  %85 = phi <4 x float> [ zeroinitializer, %15 ], [ %201, %109 ]
  %86 = phi <4 x float> [ zeroinitializer, %15 ], [ %199, %109 ]
  %87 = phi <4 x float> [ zeroinitializer, %15 ], [ %196, %109 ]
  %88 = phi <4 x float> [ zeroinitializer, %15 ], [ %194, %109 ]
  %89 = phi <4 x float> [ zeroinitializer, %15 ], [ %191, %109 ]
  %90 = phi <4 x float> [ zeroinitializer, %15 ], [ %189, %109 ]
  %91 = phi <4 x float> [ zeroinitializer, %15 ], [ %186, %109 ]
  %92 = phi <4 x float> [ zeroinitializer, %15 ], [ %183, %109 ]
  %93 = phi i32 [ 0, %15 ], [ %202, %109 ]
  br i1 %16, label %94, label %101

94:                                               ; preds = %84
  %95 = or disjoint i32 %93, %6
  %96 = mul i32 %95, %3
  %97 = add i32 %18, %96
  %98 = zext i32 %97 to i64
  %99 = getelementptr inbounds nuw float, ptr addrspace(1) %0, i64 %98
  %100 = load <4 x float>, ptr addrspace(1) %99, align 16
  store <4 x float> %100, ptr addrspace(3) %20, align 16
  br label %101

101:                                              ; preds = %94, %84
  br i1 %21, label %102, label %109

102:                                              ; preds = %101
  %103 = or disjoint i32 %93, %22
  %104 = mul i32 %103, %3
  %105 = add i32 %25, %104
  %106 = zext i32 %105 to i64
  %107 = getelementptr inbounds nuw float, ptr addrspace(1) %1, i64 %106
  %108 = load <4 x float>, ptr addrspace(1) %107, align 16
  store <4 x float> %108, ptr addrspace(3) %27, align 16
  br label %109

109:                                              ; preds = %102, %101
  fence syncscope("workgroup") release
  tail call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %110 = load <4 x float>, ptr addrspace(3) %28, align 16
  %111 = shufflevector <4 x float> %110, <4 x float> poison, <4 x i32> zeroinitializer
  %112 = load <4 x float>, ptr addrspace(3) %29, align 16
  %113 = fmul contract <4 x float> %112, %111
  %114 = fadd contract <4 x float> %92, %113
  %115 = load <4 x float>, ptr addrspace(3) %30, align 16
  %116 = fmul contract <4 x float> %115, %111
  %117 = fadd contract <4 x float> %91, %116
  %118 = shufflevector <4 x float> %110, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %119 = fmul contract <4 x float> %112, %118
  %120 = fadd contract <4 x float> %90, %119
  %121 = fmul contract <4 x float> %115, %118
  %122 = fadd contract <4 x float> %89, %121
  %123 = shufflevector <4 x float> %110, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %124 = fmul contract <4 x float> %112, %123
  %125 = fadd contract <4 x float> %88, %124
  %126 = fmul contract <4 x float> %115, %123
  %127 = fadd contract <4 x float> %87, %126
  %128 = shufflevector <4 x float> %110, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %129 = fmul contract <4 x float> %112, %128
  %130 = fadd contract <4 x float> %86, %129
  %131 = fmul contract <4 x float> %115, %128
  %132 = fadd contract <4 x float> %85, %131
  %133 = load <4 x float>, ptr addrspace(3) %31, align 16
  %134 = shufflevector <4 x float> %133, <4 x float> poison, <4 x i32> zeroinitializer
  %135 = load <4 x float>, ptr addrspace(3) %32, align 16
  %136 = fmul contract <4 x float> %135, %134
  %137 = fadd contract <4 x float> %114, %136
  %138 = load <4 x float>, ptr addrspace(3) %33, align 16
  %139 = fmul contract <4 x float> %138, %134
  %140 = fadd contract <4 x float> %117, %139
  %141 = shufflevector <4 x float> %133, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %142 = fmul contract <4 x float> %135, %141
  %143 = fadd contract <4 x float> %120, %142
  %144 = fmul contract <4 x float> %138, %141
  %145 = fadd contract <4 x float> %122, %144
  %146 = shufflevector <4 x float> %133, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %147 = fmul contract <4 x float> %135, %146
  %148 = fadd contract <4 x float> %125, %147
  %149 = fmul contract <4 x float> %138, %146
  %150 = fadd contract <4 x float> %127, %149
  %151 = shufflevector <4 x float> %133, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %152 = fmul contract <4 x float> %135, %151
  %153 = fadd contract <4 x float> %130, %152
  %154 = fmul contract <4 x float> %138, %151
  %155 = fadd contract <4 x float> %132, %154
  %156 = load <4 x float>, ptr addrspace(3) %34, align 16
  %157 = shufflevector <4 x float> %156, <4 x float> poison, <4 x i32> zeroinitializer
  %158 = load <4 x float>, ptr addrspace(3) %35, align 16
  %159 = fmul contract <4 x float> %158, %157
  %160 = fadd contract <4 x float> %137, %159
  %161 = load <4 x float>, ptr addrspace(3) %36, align 16
  %162 = fmul contract <4 x float> %161, %157
  %163 = fadd contract <4 x float> %140, %162
  %164 = shufflevector <4 x float> %156, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %165 = fmul contract <4 x float> %158, %164
  %166 = fadd contract <4 x float> %143, %165
  %167 = fmul contract <4 x float> %161, %164
  %168 = fadd contract <4 x float> %145, %167
  %169 = shufflevector <4 x float> %156, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %170 = fmul contract <4 x float> %158, %169
  %171 = fadd contract <4 x float> %148, %170
  %172 = fmul contract <4 x float> %161, %169
  %173 = fadd contract <4 x float> %150, %172
  %174 = shufflevector <4 x float> %156, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %175 = fmul contract <4 x float> %158, %174
  %176 = fadd contract <4 x float> %153, %175
  %177 = fmul contract <4 x float> %161, %174
  %178 = fadd contract <4 x float> %155, %177
  %179 = load <4 x float>, ptr addrspace(3) %37, align 16
  %180 = shufflevector <4 x float> %179, <4 x float> poison, <4 x i32> zeroinitializer
  %181 = load <4 x float>, ptr addrspace(3) %38, align 16
  %182 = fmul contract <4 x float> %181, %180
  %183 = fadd contract <4 x float> %160, %182
  %184 = load <4 x float>, ptr addrspace(3) %39, align 16
  %185 = fmul contract <4 x float> %184, %180
  %186 = fadd contract <4 x float> %163, %185
  %187 = shufflevector <4 x float> %179, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %188 = fmul contract <4 x float> %181, %187
  %189 = fadd contract <4 x float> %166, %188
  %190 = fmul contract <4 x float> %184, %187
  %191 = fadd contract <4 x float> %168, %190
  %192 = shufflevector <4 x float> %179, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %193 = fmul contract <4 x float> %181, %192
  %194 = fadd contract <4 x float> %171, %193
  %195 = fmul contract <4 x float> %184, %192
  %196 = fadd contract <4 x float> %173, %195
  %197 = shufflevector <4 x float> %179, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %198 = fmul contract <4 x float> %181, %197
  %199 = fadd contract <4 x float> %176, %198
  %200 = fmul contract <4 x float> %184, %197
  %201 = fadd contract <4 x float> %178, %200
  fence syncscope("workgroup") release
  tail call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %202 = add i32 %93, 4
  %203 = icmp ult i32 %202, %3
  br i1 %203, label %84, label %40, !llvm.loop !4
}

; Function Attrs: convergent mustprogress nofree norecurse nounwind
define protected amdgpu_kernel void @_Z5sgemmILi8ELi8EEvPKfS1_Pfj(ptr addrspace(1) noalias noundef readonly captures(none) %0, ptr addrspace(1) noalias noundef readonly captures(none) %1, ptr addrspace(1) noalias noundef writeonly captures(none) %2, i32 noundef %3) local_unnamed_addr #0 comdat {
  %5 = tail call noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
  %6 = lshr i32 %5, 4
  %7 = and i32 %5, 15
  %8 = tail call noundef i32 @llvm.amdgcn.workgroup.id.y()
  %9 = shl i32 %8, 7
  %10 = tail call noundef i32 @llvm.amdgcn.workgroup.id.x()
  %11 = shl i32 %10, 7
  %12 = icmp eq i32 %3, 0
  br i1 %12, label %40, label %13

13:                                               ; preds = %4
  %14 = icmp samesign ult i32 %5, 128
  %15 = lshr i32 %5, 5
  %16 = and i32 %5, 31
  %17 = shl nuw nsw i32 %16, 2
  %18 = or disjoint i32 %17, %9
  %19 = getelementptr inbounds nuw [32 x <4 x float>], ptr addrspace(3) @_ZZ5sgemmILi8ELi8EEvPKfS1_PfjE7a_panel, i32 %15
  %20 = getelementptr inbounds nuw <4 x float>, ptr addrspace(3) %19, i32 %16
  %21 = or disjoint i32 %17, %11
  %22 = getelementptr inbounds nuw [32 x <4 x float>], ptr addrspace(3) @_ZZ5sgemmILi8ELi8EEvPKfS1_PfjE7b_panel, i32 %15
  %23 = getelementptr inbounds nuw <4 x float>, ptr addrspace(3) %22, i32 %16
  %24 = getelementptr inbounds nuw <4 x float>, ptr addrspace(3) @_ZZ5sgemmILi8ELi8EEvPKfS1_PfjE7a_panel, i32 %6
  %25 = getelementptr inbounds nuw <4 x float>, ptr addrspace(3) @_ZZ5sgemmILi8ELi8EEvPKfS1_PfjE7b_panel, i32 %7
  %26 = getelementptr inbounds nuw i8, ptr addrspace(3) %25, i32 256
  %27 = getelementptr inbounds nuw i8, ptr addrspace(3) %24, i32 256
  %28 = getelementptr inbounds nuw i8, ptr addrspace(3) %24, i32 512
  %29 = getelementptr inbounds nuw i8, ptr addrspace(3) %25, i32 512
  %30 = getelementptr inbounds nuw i8, ptr addrspace(3) %25, i32 768
  %31 = getelementptr inbounds nuw i8, ptr addrspace(3) %24, i32 768
  %32 = getelementptr inbounds nuw i8, ptr addrspace(3) %24, i32 1024
  %33 = getelementptr inbounds nuw i8, ptr addrspace(3) %25, i32 1024
  %34 = getelementptr inbounds nuw i8, ptr addrspace(3) %25, i32 1280
  %35 = getelementptr inbounds nuw i8, ptr addrspace(3) %24, i32 1280
  %36 = getelementptr inbounds nuw i8, ptr addrspace(3) %24, i32 1536
  %37 = getelementptr inbounds nuw i8, ptr addrspace(3) %25, i32 1536
  %38 = getelementptr inbounds nuw i8, ptr addrspace(3) %25, i32 1792
  %39 = getelementptr inbounds nuw i8, ptr addrspace(3) %24, i32 1792
  br label %126

40:                                               ; preds = %155, %4
  %41 = phi <4 x float> [ zeroinitializer, %4 ], [ %331, %155 ]
  %42 = phi <4 x float> [ zeroinitializer, %4 ], [ %329, %155 ]
  %43 = phi <4 x float> [ zeroinitializer, %4 ], [ %326, %155 ]
  %44 = phi <4 x float> [ zeroinitializer, %4 ], [ %324, %155 ]
  %45 = phi <4 x float> [ zeroinitializer, %4 ], [ %321, %155 ]
  %46 = phi <4 x float> [ zeroinitializer, %4 ], [ %319, %155 ]
  %47 = phi <4 x float> [ zeroinitializer, %4 ], [ %316, %155 ]
  %48 = phi <4 x float> [ zeroinitializer, %4 ], [ %314, %155 ]
  %49 = phi <4 x float> [ zeroinitializer, %4 ], [ %310, %155 ]
  %50 = phi <4 x float> [ zeroinitializer, %4 ], [ %308, %155 ]
  %51 = phi <4 x float> [ zeroinitializer, %4 ], [ %305, %155 ]
  %52 = phi <4 x float> [ zeroinitializer, %4 ], [ %303, %155 ]
  %53 = phi <4 x float> [ zeroinitializer, %4 ], [ %300, %155 ]
  %54 = phi <4 x float> [ zeroinitializer, %4 ], [ %298, %155 ]
  %55 = phi <4 x float> [ zeroinitializer, %4 ], [ %295, %155 ]
  %56 = phi <4 x float> [ zeroinitializer, %4 ], [ %292, %155 ]
  %57 = shl nuw nsw i32 %7, 2
  %58 = or disjoint i32 %57, %11
  %59 = shl nuw nsw i32 %6, 2
  %60 = add i32 %59, %9
  %61 = mul i32 %60, %3
  %62 = add i32 %58, %61
  %63 = zext i32 %62 to i64
  %64 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %63
  store <4 x float> %56, ptr addrspace(1) %64, align 16
  %65 = add i32 %62, 64
  %66 = zext i32 %65 to i64
  %67 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %66
  store <4 x float> %55, ptr addrspace(1) %67, align 16
  %68 = or disjoint i32 %60, 1
  %69 = mul i32 %68, %3
  %70 = add i32 %58, %69
  %71 = zext i32 %70 to i64
  %72 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %71
  store <4 x float> %54, ptr addrspace(1) %72, align 16
  %73 = add i32 %70, 64
  %74 = zext i32 %73 to i64
  %75 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %74
  store <4 x float> %53, ptr addrspace(1) %75, align 16
  %76 = or disjoint i32 %60, 2
  %77 = mul i32 %76, %3
  %78 = add i32 %58, %77
  %79 = zext i32 %78 to i64
  %80 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %79
  store <4 x float> %52, ptr addrspace(1) %80, align 16
  %81 = add i32 %78, 64
  %82 = zext i32 %81 to i64
  %83 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %82
  store <4 x float> %51, ptr addrspace(1) %83, align 16
  %84 = or disjoint i32 %60, 3
  %85 = mul i32 %84, %3
  %86 = add i32 %58, %85
  %87 = zext i32 %86 to i64
  %88 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %87
  store <4 x float> %50, ptr addrspace(1) %88, align 16
  %89 = add i32 %86, 64
  %90 = zext i32 %89 to i64
  %91 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %90
  store <4 x float> %49, ptr addrspace(1) %91, align 16
  %92 = shl nuw nsw i32 %6, 2
  %93 = add nuw nsw i32 %92, 64
  %94 = add i32 %93, %9
  %95 = mul i32 %94, %3
  %96 = add i32 %58, %95
  %97 = zext i32 %96 to i64
  %98 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %97
  store <4 x float> %48, ptr addrspace(1) %98, align 16
  %99 = add i32 %96, 64
  %100 = zext i32 %99 to i64
  %101 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %100
  store <4 x float> %47, ptr addrspace(1) %101, align 16
  %102 = or disjoint i32 %94, 1
  %103 = mul i32 %102, %3
  %104 = add i32 %58, %103
  %105 = zext i32 %104 to i64
  %106 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %105
  store <4 x float> %46, ptr addrspace(1) %106, align 16
  %107 = add i32 %104, 64
  %108 = zext i32 %107 to i64
  %109 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %108
  store <4 x float> %45, ptr addrspace(1) %109, align 16
  %110 = or disjoint i32 %94, 2
  %111 = mul i32 %110, %3
  %112 = add i32 %58, %111
  %113 = zext i32 %112 to i64
  %114 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %113
  store <4 x float> %44, ptr addrspace(1) %114, align 16
  %115 = add i32 %112, 64
  %116 = zext i32 %115 to i64
  %117 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %116
  store <4 x float> %43, ptr addrspace(1) %117, align 16
  %118 = or disjoint i32 %94, 3
  %119 = mul i32 %118, %3
  %120 = add i32 %58, %119
  %121 = zext i32 %120 to i64
  %122 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %121
  store <4 x float> %42, ptr addrspace(1) %122, align 16
  %123 = add i32 %120, 64
  %124 = zext i32 %123 to i64
  %125 = getelementptr inbounds nuw float, ptr addrspace(1) %2, i64 %124
  store <4 x float> %41, ptr addrspace(1) %125, align 16
  ret void

126:                                              ; preds = %13, %155
  %127 = phi <4 x float> [ zeroinitializer, %13 ], [ %331, %155 ]
  %128 = phi <4 x float> [ zeroinitializer, %13 ], [ %329, %155 ]
  %129 = phi <4 x float> [ zeroinitializer, %13 ], [ %326, %155 ]
  %130 = phi <4 x float> [ zeroinitializer, %13 ], [ %324, %155 ]
  %131 = phi <4 x float> [ zeroinitializer, %13 ], [ %321, %155 ]
  %132 = phi <4 x float> [ zeroinitializer, %13 ], [ %319, %155 ]
  %133 = phi <4 x float> [ zeroinitializer, %13 ], [ %316, %155 ]
  %134 = phi <4 x float> [ zeroinitializer, %13 ], [ %314, %155 ]
  %135 = phi <4 x float> [ zeroinitializer, %13 ], [ %310, %155 ]
  %136 = phi <4 x float> [ zeroinitializer, %13 ], [ %308, %155 ]
  %137 = phi <4 x float> [ zeroinitializer, %13 ], [ %305, %155 ]
  %138 = phi <4 x float> [ zeroinitializer, %13 ], [ %303, %155 ]
  %139 = phi <4 x float> [ zeroinitializer, %13 ], [ %300, %155 ]
  %140 = phi <4 x float> [ zeroinitializer, %13 ], [ %298, %155 ]
  %141 = phi <4 x float> [ zeroinitializer, %13 ], [ %295, %155 ]
  %142 = phi <4 x float> [ zeroinitializer, %13 ], [ %292, %155 ]
  %143 = phi i32 [ 0, %13 ], [ %332, %155 ]
  br i1 %14, label %144, label %155

144:                                              ; preds = %126
  %145 = or disjoint i32 %143, %15
  %146 = mul i32 %145, %3
  %147 = add i32 %146, %18
  %148 = zext i32 %147 to i64
  %149 = getelementptr inbounds nuw float, ptr addrspace(1) %0, i64 %148
  %150 = load <4 x float>, ptr addrspace(1) %149, align 16
  store <4 x float> %150, ptr addrspace(3) %20, align 16
  %151 = add i32 %146, %21
  %152 = zext i32 %151 to i64
  %153 = getelementptr inbounds nuw float, ptr addrspace(1) %1, i64 %152
  %154 = load <4 x float>, ptr addrspace(1) %153, align 16
  store <4 x float> %154, ptr addrspace(3) %23, align 16
  br label %155

155:                                              ; preds = %126, %144
  fence syncscope("workgroup") release
  tail call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %156 = load <4 x float>, ptr addrspace(3) %24, align 16
  %157 = shufflevector <4 x float> %156, <4 x float> poison, <4 x i32> zeroinitializer
  %158 = load <4 x float>, ptr addrspace(3) %25, align 16
  %159 = fmul contract <4 x float> %158, %157
  %160 = fadd contract <4 x float> %142, %159
  %161 = load <4 x float>, ptr addrspace(3) %26, align 16
  %162 = fmul contract <4 x float> %161, %157
  %163 = fadd contract <4 x float> %141, %162
  %164 = shufflevector <4 x float> %156, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %165 = fmul contract <4 x float> %158, %164
  %166 = fadd contract <4 x float> %140, %165
  %167 = fmul contract <4 x float> %161, %164
  %168 = fadd contract <4 x float> %139, %167
  %169 = shufflevector <4 x float> %156, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %170 = fmul contract <4 x float> %158, %169
  %171 = fadd contract <4 x float> %138, %170
  %172 = fmul contract <4 x float> %161, %169
  %173 = fadd contract <4 x float> %137, %172
  %174 = shufflevector <4 x float> %156, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %175 = fmul contract <4 x float> %158, %174
  %176 = fadd contract <4 x float> %136, %175
  %177 = fmul contract <4 x float> %161, %174
  %178 = fadd contract <4 x float> %135, %177
  %179 = load <4 x float>, ptr addrspace(3) %27, align 16
  %180 = shufflevector <4 x float> %179, <4 x float> poison, <4 x i32> zeroinitializer
  %181 = fmul contract <4 x float> %158, %180
  %182 = fadd contract <4 x float> %134, %181
  %183 = fmul contract <4 x float> %161, %180
  %184 = fadd contract <4 x float> %133, %183
  %185 = shufflevector <4 x float> %179, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %186 = fmul contract <4 x float> %158, %185
  %187 = fadd contract <4 x float> %132, %186
  %188 = fmul contract <4 x float> %161, %185
  %189 = fadd contract <4 x float> %131, %188
  %190 = shufflevector <4 x float> %179, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %191 = fmul contract <4 x float> %158, %190
  %192 = fadd contract <4 x float> %130, %191
  %193 = fmul contract <4 x float> %161, %190
  %194 = fadd contract <4 x float> %129, %193
  %195 = shufflevector <4 x float> %179, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %196 = fmul contract <4 x float> %158, %195
  %197 = fadd contract <4 x float> %128, %196
  %198 = fmul contract <4 x float> %161, %195
  %199 = fadd contract <4 x float> %127, %198
  %200 = load <4 x float>, ptr addrspace(3) %28, align 16
  %201 = shufflevector <4 x float> %200, <4 x float> poison, <4 x i32> zeroinitializer
  %202 = load <4 x float>, ptr addrspace(3) %29, align 16
  %203 = fmul contract <4 x float> %202, %201
  %204 = fadd contract <4 x float> %160, %203
  %205 = load <4 x float>, ptr addrspace(3) %30, align 16
  %206 = fmul contract <4 x float> %205, %201
  %207 = fadd contract <4 x float> %163, %206
  %208 = shufflevector <4 x float> %200, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %209 = fmul contract <4 x float> %202, %208
  %210 = fadd contract <4 x float> %166, %209
  %211 = fmul contract <4 x float> %205, %208
  %212 = fadd contract <4 x float> %168, %211
  %213 = shufflevector <4 x float> %200, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %214 = fmul contract <4 x float> %202, %213
  %215 = fadd contract <4 x float> %171, %214
  %216 = fmul contract <4 x float> %205, %213
  %217 = fadd contract <4 x float> %173, %216
  %218 = shufflevector <4 x float> %200, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %219 = fmul contract <4 x float> %202, %218
  %220 = fadd contract <4 x float> %176, %219
  %221 = fmul contract <4 x float> %205, %218
  %222 = fadd contract <4 x float> %178, %221
  %223 = load <4 x float>, ptr addrspace(3) %31, align 16
  %224 = shufflevector <4 x float> %223, <4 x float> poison, <4 x i32> zeroinitializer
  %225 = fmul contract <4 x float> %202, %224
  %226 = fadd contract <4 x float> %182, %225
  %227 = fmul contract <4 x float> %205, %224
  %228 = fadd contract <4 x float> %184, %227
  %229 = shufflevector <4 x float> %223, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %230 = fmul contract <4 x float> %202, %229
  %231 = fadd contract <4 x float> %187, %230
  %232 = fmul contract <4 x float> %205, %229
  %233 = fadd contract <4 x float> %189, %232
  %234 = shufflevector <4 x float> %223, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %235 = fmul contract <4 x float> %202, %234
  %236 = fadd contract <4 x float> %192, %235
  %237 = fmul contract <4 x float> %205, %234
  %238 = fadd contract <4 x float> %194, %237
  %239 = shufflevector <4 x float> %223, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %240 = fmul contract <4 x float> %202, %239
  %241 = fadd contract <4 x float> %197, %240
  %242 = fmul contract <4 x float> %205, %239
  %243 = fadd contract <4 x float> %199, %242
  %244 = load <4 x float>, ptr addrspace(3) %32, align 16
  %245 = shufflevector <4 x float> %244, <4 x float> poison, <4 x i32> zeroinitializer
  %246 = load <4 x float>, ptr addrspace(3) %33, align 16
  %247 = fmul contract <4 x float> %246, %245
  %248 = fadd contract <4 x float> %204, %247
  %249 = load <4 x float>, ptr addrspace(3) %34, align 16
  %250 = fmul contract <4 x float> %249, %245
  %251 = fadd contract <4 x float> %207, %250
  %252 = shufflevector <4 x float> %244, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %253 = fmul contract <4 x float> %246, %252
  %254 = fadd contract <4 x float> %210, %253
  %255 = fmul contract <4 x float> %249, %252
  %256 = fadd contract <4 x float> %212, %255
  %257 = shufflevector <4 x float> %244, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %258 = fmul contract <4 x float> %246, %257
  %259 = fadd contract <4 x float> %215, %258
  %260 = fmul contract <4 x float> %249, %257
  %261 = fadd contract <4 x float> %217, %260
  %262 = shufflevector <4 x float> %244, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %263 = fmul contract <4 x float> %246, %262
  %264 = fadd contract <4 x float> %220, %263
  %265 = fmul contract <4 x float> %249, %262
  %266 = fadd contract <4 x float> %222, %265
  %267 = load <4 x float>, ptr addrspace(3) %35, align 16
  %268 = shufflevector <4 x float> %267, <4 x float> poison, <4 x i32> zeroinitializer
  %269 = fmul contract <4 x float> %246, %268
  %270 = fadd contract <4 x float> %226, %269
  %271 = fmul contract <4 x float> %249, %268
  %272 = fadd contract <4 x float> %228, %271
  %273 = shufflevector <4 x float> %267, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %274 = fmul contract <4 x float> %246, %273
  %275 = fadd contract <4 x float> %231, %274
  %276 = fmul contract <4 x float> %249, %273
  %277 = fadd contract <4 x float> %233, %276
  %278 = shufflevector <4 x float> %267, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %279 = fmul contract <4 x float> %246, %278
  %280 = fadd contract <4 x float> %236, %279
  %281 = fmul contract <4 x float> %249, %278
  %282 = fadd contract <4 x float> %238, %281
  %283 = shufflevector <4 x float> %267, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %284 = fmul contract <4 x float> %246, %283
  %285 = fadd contract <4 x float> %241, %284
  %286 = fmul contract <4 x float> %249, %283
  %287 = fadd contract <4 x float> %243, %286
  %288 = load <4 x float>, ptr addrspace(3) %36, align 16
  %289 = shufflevector <4 x float> %288, <4 x float> poison, <4 x i32> zeroinitializer
  %290 = load <4 x float>, ptr addrspace(3) %37, align 16
  %291 = fmul contract <4 x float> %290, %289
  %292 = fadd contract <4 x float> %248, %291
  %293 = load <4 x float>, ptr addrspace(3) %38, align 16
  %294 = fmul contract <4 x float> %293, %289
  %295 = fadd contract <4 x float> %251, %294
  %296 = shufflevector <4 x float> %288, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %297 = fmul contract <4 x float> %290, %296
  %298 = fadd contract <4 x float> %254, %297
  %299 = fmul contract <4 x float> %293, %296
  %300 = fadd contract <4 x float> %256, %299
  %301 = shufflevector <4 x float> %288, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %302 = fmul contract <4 x float> %290, %301
  %303 = fadd contract <4 x float> %259, %302
  %304 = fmul contract <4 x float> %293, %301
  %305 = fadd contract <4 x float> %261, %304
  %306 = shufflevector <4 x float> %288, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %307 = fmul contract <4 x float> %290, %306
  %308 = fadd contract <4 x float> %264, %307
  %309 = fmul contract <4 x float> %293, %306
  %310 = fadd contract <4 x float> %266, %309
  %311 = load <4 x float>, ptr addrspace(3) %39, align 16
  %312 = shufflevector <4 x float> %311, <4 x float> poison, <4 x i32> zeroinitializer
  %313 = fmul contract <4 x float> %290, %312
  %314 = fadd contract <4 x float> %270, %313
  %315 = fmul contract <4 x float> %293, %312
  %316 = fadd contract <4 x float> %272, %315
  %317 = shufflevector <4 x float> %311, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
  %318 = fmul contract <4 x float> %290, %317
  %319 = fadd contract <4 x float> %275, %318
  %320 = fmul contract <4 x float> %293, %317
  %321 = fadd contract <4 x float> %277, %320
  %322 = shufflevector <4 x float> %311, <4 x float> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
  %323 = fmul contract <4 x float> %290, %322
  %324 = fadd contract <4 x float> %280, %323
  %325 = fmul contract <4 x float> %293, %322
  %326 = fadd contract <4 x float> %282, %325
  %327 = shufflevector <4 x float> %311, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  %328 = fmul contract <4 x float> %290, %327
  %329 = fadd contract <4 x float> %285, %328
  %330 = fmul contract <4 x float> %293, %327
  %331 = fadd contract <4 x float> %287, %330
  fence syncscope("workgroup") release
  tail call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %332 = add i32 %143, 4
  %333 = icmp ult i32 %332, %3
  br i1 %333, label %126, label %40, !llvm.loop !6
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.amdgcn.workgroup.id.y() #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.amdgcn.workgroup.id.x() #1

; Function Attrs: convergent mustprogress nocallback nofree nounwind willreturn
declare void @llvm.amdgcn.s.barrier() #2

attributes #0 = { convergent mustprogress nofree norecurse nounwind "amdgpu-agpr-alloc"="0" "amdgpu-flat-work-group-size"="256,256" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx90a" "target-features"="+16-bit-insts,+atomic-buffer-global-pk-add-f16-insts,+atomic-fadd-rtn-insts,+atomic-fmin-fmax-global-f64,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dl-insts,+dot1-insts,+dot10-insts,+dot2-insts,+dot3-insts,+dot4-insts,+dot5-insts,+dot6-insts,+dot7-insts,+dpp,+gfx8-insts,+gfx9-insts,+gfx90a-insts,+lerp-inst,+mai-insts,+qsad-insts,+s-memrealtime,+s-memtime-inst,+sad-insts,+wavefrontsize64" "uniform-work-group-size"="true" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { convergent mustprogress nocallback nofree nounwind willreturn }

!llvm.module.flags = !{!0, !1, !2, !3}

!0 = !{i32 1, !"amdhsa_code_object_version", i32 600}
!1 = !{i32 1, !"amdgpu_printf_kind", !"hostcall"}
!2 = !{i32 1, !"wchar_size", i32 4}
!3 = !{i32 8, !"PIC Level", i32 2}
!4 = distinct !{!4, !5}
!5 = !{!"llvm.loop.mustprogress"}
!6 = distinct !{!6, !5}
