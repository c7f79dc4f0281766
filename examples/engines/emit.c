/* The C engine of the family wave_all. Exit status 3 refuses the case. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: emit ARCH BLOCK\n", stderr);
        return 2;
    }
    int wave = strncmp(argv[1], "gfx9", 4) == 0 ? 64 : 32;
    int block = atoi(argv[2]);
    if (block < wave) {
        fputs("a block must fill a wave\n", stderr);
        return 3;
    }
    printf("target triple = \"amdgcn-amd-amdhsa\"\n"
           "declare i32 @llvm.amdgcn.workitem.id.x()\n"
           "declare i64 @llvm.amdgcn.ballot.i64(i1)\n"
           "define amdgpu_kernel void @wave_all(ptr addrspace(1) %%values) #0 {\n"
           "  %%lane = call i32 @llvm.amdgcn.workitem.id.x()\n"
           "  %%at = getelementptr i32, ptr addrspace(1) %%values, i32 %%lane\n"
           "  %%value = load i32, ptr addrspace(1) %%at, align 4\n"
           "  %%vote = icmp ne i32 %%value, 0\n"
           "  %%ballot = call i64 @llvm.amdgcn.ballot.i64(i1 %%vote)\n"
           "  %%all = icmp eq i64 %%ballot, %s\n"
           "  %%answer = zext i1 %%all to i32\n"
           "  store i32 %%answer, ptr addrspace(1) %%at, align 4\n"
           "  ret void\n"
           "}\n"
           "attributes #0 = { \"amdgpu-flat-work-group-size\"=\"%d,%d\" }\n",
           wave == 64 ? "-1" : "4294967295", block, block);
    return 0;
}
