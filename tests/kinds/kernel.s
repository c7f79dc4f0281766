	.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
	.text
	.globl	k
	.type	k,@function
k:                                      ; @k
.Lfunc_begin0:
	.file	1 "/src" "k.py"
	.loc	1 5 0
	.cfi_sections .debug_frame
	.cfi_startproc
	.cfi_escape 0x0f, 0x04, 0x30
	.cfi_undefined 16
	s_load_dword s0, s[4:5], 0x0
.Ltmp0:
	.file	2 "lib.py"
	.loc	2 7 12 prologue_end
.LBB0_1:
	v_add_f32_e32 v0, v1, v2
	.loc	1 0 12 is_stmt 0
	s_cbranch_scc1 .LBB0_1
	s_endpgm
.Lfunc_end0:
	.size	k, .Lfunc_end0-k
	.cfi_endproc
	.section	.debug_info,"",@progbits
	.long	.Ldebug_info_end0-.Ldebug_info_start0
.Ldebug_info_start0:
	.short	4
	.byte	8
	.long	.Linfo_string0
	.quad	.Lfunc_begin0
	.long	.Ltmp0-.Lfunc_begin0
.Ldebug_info_end0:
	.section	.debug_str,"MS",@progbits,1
.Linfo_string0:
	.asciz	"kc \303\251"
	.ident	"kc 1.0"
