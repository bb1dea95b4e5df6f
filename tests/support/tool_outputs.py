"""Small made-up files in each format that is imported."""

import json

GOOGLE_RUN = {"name": "gemm/8", "run_type": "iteration", "real_time": 2.0, "cpu_time": 1.0, "time_unit": "us"}


def google(*runs):
    return json.dumps({"context": {"date": "2025-01-31T10:00:00+01:00"}, "benchmarks": runs}, indent=1)


def asv_result(commit="a" * 40, machine="box", env="virtualenv-py3.12", cpu="CPU", started=1_700_000_000_000):
    return {
        "version": 2,
        "commit_hash": commit,
        "date": 1_600_000_000_000,
        "env_name": env,
        "params": {"machine": machine, "cpu": cpu},
        "result_columns": ["result", "params", "version", "started_at", "samples"],
        "results": {
            "s.S.time_sum": [
                [0.5, None, float("nan"), 2],
                [["1", "2"], ["'a b'", "None"]],
                "v1",
                started,
                [[0.4, 0.6]],
            ],
            "s.peakmem_sum": [[4096], []],
            "s.track_rate": [[7.5], []],
        },
    }


def nvbench_summary(tag, value):
    return {"tag": tag, "data": [{"name": "value", "type": "float64", "value": str(value)}]}


NVBENCH_STATE = {
    "name": "Device=0 T=F32 Block Size=2^8",
    "device": 0,
    "axis_values": [{"name": "T"}, {"name": "Block Size"}],
    "summaries": [nvbench_summary("nv/cold/time/cpu/mean", 9), nvbench_summary("nv/cold/time/gpu/mean", 0.25)],
}
TABLES = {
    "plain.csv": "commit,benchmark,n,time (ms)\nabc,gemm µ,8,1.5\nabc,axpy,16,1234.25\n",
    "softmax.csv": "N,Triton (GB/s),Torch (GB/s)\n256.000000,310.5,120.25\n512.000000,620.125,240.5\n",
    "cutlass.csv": (
        "Problem,Provider,OperationKind,Operation,Disposition,Status,m,n,k,A,alpha,Bytes,Flops,Runtime,GB/s,GFLOPs\n"
        "1,CUTLASS,gemm,sgemm_128,passed,success,8,16,32,f32:row,0.5,10,20,1.25,100,2500.5\n"
    ),
    "rocblas.csv": "function,transA,M,N,alpha,rocblas-Gflops,us\ngemm,N,8,16,0.5, 1500.5, 22.5\n",
}
FILES = {
    **TABLES,
    "ck.log": "a: dim 2, lengths {8, 4}, strides {4, 1}\nPerf: 1.5 ms, 12.5 TFlops, 200 GB/s, DeviceGemm<8, 4>\n",
    "google.json": google(GOOGLE_RUN),
    "asv.json": json.dumps(asv_result()),
    "nvbench.json": json.dumps(
        {
            "devices": [{"id": 0, "name": "GPU", "sm_version": 900}],
            "benchmarks": [{"name": "copy", "states": [NVBENCH_STATE]}],
        }
    ),
    "pytest.json": json.dumps(
        {
            "machine_info": {"cpu": {"brand_raw": "CPU"}},
            "commit_info": {"id": "b" * 40, "dirty": True, "time": "2025-01-31T10:00:00+01:00"},
            "benchmarks": [{"name": "test_a", "stats": {"median": 0.5, "data": [0.4, 0.5, 0.6]}}],
        }
    ),
    "export.json": json.dumps(
        {"results": [{"commit": "c", "cell": "host", "mode": "host", "benchmark": "b", "metric": "time", "seed": 1}]}
    ),
    "export.csv": (
        "commit,cell,mode,benchmark,metric,value,samples,source,recorded\n"
        'c,host,host,b,time,1.5,"[1, 2]",x,2025-01-31\n'
    ),
}
NCU_LAUNCH = '"{0}","41","app","box","{1}(float *, int)","1","7","(128, 1, 1)","(64, 2, 1)","0","9.0"'
NCU_HEADER = (
    '"ID","Process ID","Process Name","Host Name","Kernel Name","Context","Stream","Block Size","Grid Size",'
    '"Device","CC"'
)


def ncu_details(*metrics):
    """Each metric is (the launch, its kernel, the metric's name, its unit, its value)."""
    header = f'{NCU_HEADER},"Section Name","Metric Name","Metric Unit","Metric Value","Rule Name","Rule Type"'
    lines = (f'{NCU_LAUNCH.format(*row[:2])},"Speed","{row[2]}","{row[3]}","{row[4]}",' for row in metrics)
    return "\n".join(["==PROF== Connected to process 41 (app)", "n = 4, it's 5\" wide", header, *lines, ""])


def action_entry(commit, tool, *benches, day=1):
    author = {"name": "test", "email": "test@example.invalid"}
    about = {"id": commit, "author": author, "message": "Tile it\n\nWhy", "timestamp": f"2025-01-{day:02}T10:00:00Z"}
    benches = [{"name": name, "value": value, "unit": unit} for name, value, unit in benches]
    return {"commit": about, "date": 1_740_000_000_000 + day, "tool": tool, "benches": benches}


def action_data(**suites):
    return "window.BENCHMARK_DATA = " + json.dumps({"lastUpdate": 1, "repoUrl": "", "entries": suites}, indent=1)


TABLES |= {
    "kernel_stats.csv": (
        "Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs,StdDev\n"
        "scale_rows.kd,4,1000002,250000.5,62.5,240000,260000,12.25\n"
    ),
    "nvbench.csv": (
        "Benchmark,Device,Device Name,T,Block Size (pow2),Block Size,Skipped,Samples,CPU Time (sec),Noise,"
        "GPU Time (sec),Noise\ncopy,0,GPU,F32,2^8,256,No,40,0.5,0.02,0.25,0.01\n"
    ),
    "layout.csv": "impl,bytes,time_us,pct_of_peak,max_err,check\ntiled,1024,2.5,80.25,1.5e-05,PASS\n",
}
FILES |= {
    **TABLES,
    "ncu.csv": ncu_details((0, "scale", "Duration", "nsecond", "5,312")),
    "data.js": action_data(Benchmark=[action_entry("d" * 40, "cargo", ("fib", 250, "ns/iter"))]),
}
