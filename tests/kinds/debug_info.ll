source_filename = "k.cl"
target triple = "amdgcn-amd-amdhsa"
%pair = type { i32, float }
@tile = internal addrspace(3) global [4 x float] poison, align 4, !dbg !20
declare i32 @other(i32 %a, ptr %b) #1
declare i32 @llvm.amdgcn.workitem.id.x() #1
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.y() #2
declare void @llvm.memcpy.p0.p1.i64(ptr noalias writeonly captures(none) %to, ptr addrspace(1) align 4, i64, i1 immarg) nounwind
declare { <2 x i32>, <2 x i1> } @llvm.uadd.with.overflow.v2i32(<2 x i32>, <2 x i32>) #2
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n, %pair %both) #0 !dbg !10 {
entry:
  %slot = alloca i32, align 4, addrspace(5), !DIAssignID !30
    #dbg_assign(i1 poison, !16, !DIExpression(), !30, ptr addrspace(5) %slot, !DIExpression(), !12)
  %lane = call i32 @llvm.amdgcn.workitem.id.x(), !dbg !12
    #dbg_value(i32 %lane, !15, !DIExpression(DW_OP_plus_uconst, 4, DW_OP_stack_value), !12)
  %half = extractvalue %pair %both, 1, !dbg !DILocation(line: 4, scope: !10)
    #dbg_value(float %half, !16, !DIExpression(), !12)
    #dbg_value(float 1.5, !16, !DIExpression(), !12)
    #dbg_value(ptr addrspace(3) @tile, !15, !DIExpression(), !12)
  br label %loop, !dbg !12
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ], !dbg !13
    #dbg_label(!17, !13)
  %next = add i32 %i, %lane, !dbg !13
    #dbg_value(!DIArgList(i32 %i, i32 %n), !15, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), !13)
  %wide = zext i32 %next to i64, !dbg !13
  %at = getelementptr i32, ptr addrspace(1) %out, i64 %wide, !dbg !13
    #dbg_value(ptr addrspace(1) %at, !15, !DIExpression(), !13)
  store i32 %i, ptr addrspace(1) %at, align 4, !dbg !13, !nontemporal !31
  call void asm sideeffect "s_nop 0", ""(), !srcloc !32
  %more = icmp slt i32 %next, %n, !dbg !13
    #dbg_value(i1 %more, !15, !DIExpression(), !13)
  br i1 %more, label %loop, label %done, !dbg !13, !llvm.loop !33
done:
  switch i32 %i, label %end [
    i32 0, label %end
  ], !dbg !12
end:
  ret void, !dbg !12
}
attributes #0 = { nounwind "key"="one" "key"="two" }
attributes #1 = { nounwind }
attributes #2 = { nocallback speculatable memory(read, argmem: readwrite) }
attributes #3 = { cold alignstack=8 allocsize(0) uwtable(sync) "spare" }
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3, !4}
!llvm.ident = !{!5}
!0 = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !1, producer: "kc", isOptimized: true, runtimeVersion: 0, emissionKind: FullDebug, globals: !6, nameTableKind: None)
!1 = !DIFile(filename: "k.cl", directory: "/src", checksumkind: CSK_MD5, checksum: "0123456789abcdef0123456789abcdef")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !{i32 7, !"Dwarf Version", i32 5}
!4 = !{i32 1, !"amdhsa_code_object_version", i32 500}
!5 = !{!"kc 1.0"}
!6 = !{!20}
!7 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!8 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !7, size: 64, dwarfAddressSpace: 1)
!9 = !DISubroutineType(cc: DW_CC_normal, types: !{null, !8, !7})
!10 = distinct !DISubprogram(name: "k", scope: !1, file: !1, line: 2, type: !9, scopeLine: 2, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !{!15})
!11 = distinct !DILexicalBlock(scope: !10, file: !1, line: 5, column: 3)
!12 = !DILocation(line: 3, column: 9, scope: !10)
!13 = !DILocation(line: 6, column: 5, scope: !11)
!15 = !DILocalVariable(name: "n", scope: !10, file: !1, line: 2, type: !7)
!16 = !DILocalVariable(name: "slot", scope: !10, file: !1, line: 3, type: !7)
!17 = !DILabel(scope: !10, name: "again", file: !1, line: 5)
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
!21 = distinct !DIGlobalVariable(name: "tile", scope: !0, file: !1, line: 1, type: !22, isLocal: true, isDefinition: true)
!22 = !DICompositeType(tag: DW_TAG_array_type, baseType: !7, size: 128, elements: !{!23})
!23 = !DISubrange(count: 4)
!24 = !DIEnumerator(name: "one", value: 1, isUnsigned: true)
!30 = distinct !DIAssignID()
!31 = !{i32 1}
!32 = !{i64 120}
!33 = distinct !{!33, !12, !13}
!34 = !{!"spare", double 0.1, half 0xH3C00, <2 x i8> <i8 1, i8 2>, ptr @other, %pair undef, i1 true, null}
