use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use proofmill_core::{Code, Control, Result};

use crate::*;

/// Each thread adds its number, plus 1, to its own word.
const NUMBERING: &str = "
    struct Step { first_thread: u32, threads: u32 }
    var<immediate> step: Step;
    @group(0) @binding(0) var<storage, read_write> words: array<u32>;
    @compute @workgroup_size(WORKGROUP)
    fn number(@builtin(global_invocation_id) id: vec3u) {
        let n = step.first_thread + id.x;
        if n < step.threads { words[n] += n + 1; }
    }";

#[derive(Default)]
struct Words(Option<wgpu::Buffer>);

impl Stream for Words {
    type Kernels = Kernels;
    const NEEDS_64_BITS: bool = false;

    fn compile(context: &Context) -> Kernels {
        Kernels::compile(context, NUMBERING, &["number"], &[Access::ReadWrite], 1)
    }

    fn wipe(&self, context: &Context) -> Result<()> {
        context.wipe(&self.0)
    }
}

fn number(commands: &mut Commands, kernels: &Kernels, words: &wgpu::Buffer, steps: usize) {
    let threads = words.size() as usize / 4;
    let launch = Launch { kernel: 0, threads, steps, fields: &[threads as u32] };
    commands.run(kernels, &kernels.bind([words]), launch);
}

#[test]
fn long_work_is_split_into_submissions_and_each_thread_runs_once() {
    let (gpu, control) = (Gpu::<Words>::find().unwrap(), Control::default());
    // The cases are too many threads for a dispatch, too many steps in a run, and many small runs.
    for (threads, steps, runs, submissions) in
        [(5_000_000, 1, 1, 1), (100_001, 1 << 20, 1, 7), (3, 1 << 21, 10, 5)]
    {
        let outcome = gpu.on_a_stream(|context, kernels, _| {
            let (words, mut commands) =
                (context.storage(4 * threads)?, Commands::new(context, &control));
            (0..runs).for_each(|_| number(&mut commands, kernels, &words, steps));
            commands.submit()?;
            Ok((commands.submissions(), context.read(&words)?))
        });
        let (made, words) = outcome.unwrap();
        let expected: Vec<_> = (1..=threads as u32).map(|number| runs * number).collect();
        assert!(words == bytemuck::cast_slice::<_, u8>(&expected), "{threads} threads");
        assert_eq!(made, submissions);
    }
}

#[test]
fn a_cancelled_call_is_wiped_and_keeps_the_device() {
    let (gpu, control) = (Gpu::<Words>::find().unwrap(), Control::default());
    let outcome = gpu.on_a_stream(|context, kernels, stream| {
        let mut commands = Commands::new(context, &control);
        number(&mut commands, kernels, stream.0.insert(context.storage(400)?), 1);
        commands.submit()?;
        control.cancel();
        commands.submit()
    });
    assert_eq!(outcome.unwrap_err().code, Code::Cancelled);
    let left = gpu.on_a_stream(|context, _, stream| context.read(stream.0.as_ref().unwrap()));
    assert_eq!(left.unwrap(), [0; 400]);
}

/// Compiling hangs while a test holds this lock.
static DRIVER: Mutex<()> = Mutex::new(());
static COMPILATIONS: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
struct SlowToCompile;

impl Stream for SlowToCompile {
    type Kernels = ();
    const NEEDS_64_BITS: bool = false;

    fn compile(_: &Context) {
        drop(DRIVER.lock());
        COMPILATIONS.fetch_add(1, Relaxed);
    }

    fn wipe(&self, _: &Context) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_driver_that_hangs_while_opening_is_a_fault_and_is_used_once_it_answers() {
    let (mut gpu, hanging) = (Gpu::<SlowToCompile>::find().unwrap(), DRIVER.lock());
    let usual = std::mem::replace(&mut gpu.opening_timeout, Duration::from_millis(50));
    for _ in 0..3 {
        assert_eq!(gpu.open(), Err(fault("it did not open in time")));
    }
    drop(hanging);
    gpu.opening_timeout = usual;
    assert_eq!((gpu.open(), COMPILATIONS.load(Relaxed)), (Ok(()), 1));
}

#[test]
fn an_adapter_that_is_too_weak_is_told_what_it_lacks() {
    let limits = |max_immediate_size, max_storage_buffers_per_shader_stage| wgpu::Limits {
        max_immediate_size,
        max_storage_buffers_per_shader_stage,
        ..Default::default()
    };
    let lacks = |features, limits| adapter::shortcoming(features, &limits).unwrap_or_default();
    let (some, none) = (wgpu::Features::IMMEDIATES, wgpu::Features::empty());
    assert_eq!(lacks(some, limits(128, 8)), "");
    assert!(lacks(none, limits(128, 8)).contains("push constants"));
    assert!(lacks(some, limits(64, 8)).contains("push constants"));
    assert!(lacks(some, limits(128, 4)).contains("binds 4 storage buffers"));
}
