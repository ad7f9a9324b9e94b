//! Checks that the GPU makes the same bytes as the reference. Without an adapter, every test here
//! fails.

use std::sync::LazyLock;

use proofmill_circuit::builtin::{AES128, BLAKE3, LOWMC, SHA1, SHA256};
use proofmill_circuit::ring::{self, Bit, pack};
use proofmill_circuit::{Definition, bristol, word};
use proofmill_core::Params;
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use super::plan::Buffer;
use super::*;
use crate::tests::{noise, random_words};
use crate::{Function, reference};

static GPU: LazyLock<Gpu> = LazyLock::new(own_gpu);

fn own_gpu() -> Gpu {
    Gpu::find().unwrap()
}

/// True claims about one circuit, each with its own input, public input, header and entropy.
struct Batch<'a> {
    function: Function<'a>,
    claims: Vec<([Vec<u8>; 4], [u8; 32])>,
}

impl<'a> Batch<'a> {
    fn new(function: Function<'a>, public_bits: usize, count: usize) -> Self {
        let bits = |seed, count: usize| {
            let bits: Vec<_> =
                noise(seed, count).iter().map(|byte| Bit::from(byte & 1 == 1)).collect();
            pack(&bits).to_vec()
        };
        let claim = |k: usize| {
            let (input, public) =
                (bits(k, function.circuit.shape().input_bits), bits(k + 100, public_bits));
            let output = function.circuit.output(&public, &input).unwrap();
            ([input, public, output, noise(k + 200, 40 + k)], [k as u8; 32])
        };
        Self { function, claims: (0..count).map(claim).collect() }
    }

    fn words(circuit: &'a word::Circuit, count: usize) -> Self {
        Self::new(Function::words(circuit), 0, count)
    }

    fn bits(circuit: &'a ring::Circuit<Bit>, count: usize) -> Self {
        Self::new(Function::ring(circuit, &[]), circuit.public_elements(), count)
    }

    fn jobs(&self) -> Vec<Job<'_>> {
        let jobs = self.claims.iter().map(|([input, public, output, header], entropy)| Job {
            instance: Instance { function: Function { public, ..self.function }, output, header },
            input,
            entropy,
        });
        jobs.collect()
    }

    #[track_caller]
    fn assert_agrees(&self, gpu: &Gpu, repetitions: u32) {
        let jobs = self.jobs();
        let proofs = gpu.prove(&jobs, repetitions).unwrap();
        assert_eq!(proofs.len(), jobs.len());
        for (k, (job, proof)) in jobs.iter().zip(proofs).enumerate() {
            let expected =
                reference::prove(&job.instance, job.input, repetitions, job.entropy).unwrap();
            let differs = proof.iter().zip(&expected).position(|(a, b)| a != b);
            let (name, bytes) = (gpu.device.name(), job.input.len());
            assert_eq!(
                (differs, proof.len()),
                (None, expected.len()),
                "{name}: job {k} of {bytes} bytes, {repetitions} times"
            );
        }
    }

    /// Returns the number of proofs per dispatch and the number of parts per dispatch.
    fn split(&self, gpu: &Gpu, repetitions: u32) -> (usize, usize) {
        let plan = gpu.plan(&self.jobs(), repetitions).unwrap().unwrap();
        (plan.proofs, plan.parts(plan.proofs).len())
    }
}

#[test]
fn agrees_on_both_sides_of_each_block_boundary() {
    println!("adapter: {}", GPU.device.name());
    for hash in [SHA256, SHA1, BLAKE3] {
        for length in [0, 1, 3, 4, 55, 56, 63, 64, 65, 119, 120, 128, 200, 1024, 1025, 3100] {
            Batch::words(&hash.circuit(length), 1).assert_agrees(&GPU, 3);
        }
        let params = Params::from([("max-length".into(), "100".into())]);
        let hidden = hash.compile(&params).unwrap();
        Batch::new(Function::new(hidden.gates(), &[]), 0, 2).assert_agrees(&GPU, 3);
    }
}

#[test]
fn agrees_on_both_sides_of_each_tile() {
    let circuit = SHA256.circuit(55);
    for repetitions in [1, 2, 5, 6, 31, 32, 33, 64, 69, 137, 219, 1000] {
        Batch::words(&circuit, 2).assert_agrees(&GPU, repetitions);
    }
}

#[test]
fn agrees_at_the_most_repetitions_and_refuses_more() {
    let circuit =
        bristol::read(&b"1 3\n1 2\n1 1\n2 1 0 1 2 AND"[..]).unwrap().compile(&[]).unwrap();
    let batch = Batch::bits(&circuit, 1);
    batch.assert_agrees(&GPU, 20_000);
    assert_eq!(GPU.prove(&batch.jobs(), 20_001).unwrap_err().code, Code::LimitExceeded);
}

#[test]
fn agrees_wherever_a_header_ends() {
    let circuit = SHA1.circuit(3);
    let lengths =
        [0..1, 26..31, 922..926, 953..958, 1947..1950, 5000..5001, 1 << 20..(1 << 20) + 1];
    let lengths: Vec<_> = lengths.into_iter().flatten().collect();
    let mut batch = Batch::words(&circuit, lengths.len());
    for (([.., header], _), length) in batch.claims.iter_mut().zip(lengths) {
        *header = noise(length, length);
    }
    batch.assert_agrees(&GPU, 40);
}

#[test]
fn agrees_on_the_ciphers_with_their_public_inputs() {
    for cipher in [AES128, LOWMC] {
        Batch::bits(&cipher.netlist().compile(&[1]).unwrap(), 3).assert_agrees(&GPU, 35);
    }
}

mod public_data {
    use super::*;

    #[test]
    #[ignore = "needs PROOFMILL_TEST_DATA"]
    fn agrees_on_every_bristol_file() {
        let folder = std::env::var("PROOFMILL_TEST_DATA").unwrap();
        for name in [
            "adder64",
            "aes_128",
            "mult64_mand_derived",
            "neg64",
            "old_adder_32bit",
            "sha256",
            "zero_equal",
        ] {
            let text = std::fs::read(format!("{folder}/bristol/{name}.txt")).unwrap();
            Batch::bits(&bristol::read(&text[..]).unwrap().compile(&[]).unwrap(), 2)
                .assert_agrees(&GPU, 33);
        }
    }
}

#[test]
fn splits_a_batch_and_then_a_proof_at_the_devices_limits() {
    let (words, bits) = (SHA256.circuit(55), AES128.netlist().compile(&[1]).unwrap());
    let mut gpu = own_gpu();
    gpu.device.limits.binding = 1 << 20;
    let batch = Batch::words(&words, 7);
    for (repetitions, split) in [(20, (3, 1)), (96, (1, 1)), (97, (1, 2)), (219, (1, 3))] {
        assert_eq!(batch.split(&gpu, repetitions), split);
        batch.assert_agrees(&gpu, repetitions);
    }
    let batch = Batch::bits(&bits, 2);
    assert!(batch.split(&gpu, 1001).1 > 2);
    batch.assert_agrees(&gpu, 1001);

    let refusal = gpu.prove(&Batch::words(&SHA256.circuit(300), 1).jobs(), 1).unwrap_err();
    assert_eq!(refusal.code, Code::LimitExceeded);
}

#[test]
fn agrees_where_registers_spill_from_workgroup_memory() {
    let mut gpu = own_gpu();
    gpu.device.limits.workgroup = 256;
    Batch::words(&SHA256.circuit(1200), 1).assert_agrees(&gpu, 3);
    Batch::bits(&AES128.netlist().compile(&[1]).unwrap(), 2).assert_agrees(&gpu, 35);
}

#[test]
fn makes_no_proof_from_a_false_witness() {
    let circuit = SHA256.circuit(5);
    let mut batch = Batch::words(&circuit, 2);
    batch.claims[1].0[0][0] ^= 1;
    assert_eq!(GPU.prove(&batch.jobs(), 9).unwrap_err().code, Code::FalseWitness);
    batch.claims[1].0[0].push(0);
    assert_eq!(GPU.prove(&batch.jobs(), 9).unwrap_err().code, Code::InvalidField);
}

#[test]
fn a_fault_costs_only_the_calls_that_met_it() {
    let (gpu, circuit) = (own_gpu(), SHA256.circuit(55));
    let batch = Batch::words(&circuit, 2);
    for fault in [Fault::Allocation, Fault::Commands, Fault::LostDevice] {
        batch.assert_agrees(&gpu, 9);
        gpu.inject(fault);
        let outcomes = std::thread::scope(|scope| {
            [(); Gpu::STREAMS]
                .map(|()| scope.spawn(|| gpu.prove(&batch.jobs(), 9)))
                .map(|call| call.join().unwrap())
        });
        let failed: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
        assert!(failed.iter().all(|why| why.message.starts_with("the GPU failed")), "{failed:?}");
        assert!(failed.len() == 1 || (failed.len() > 1 && fault == Fault::LostDevice));
    }
    batch.assert_agrees(&gpu, 9);
}

#[test]
fn leaves_nothing_but_the_program_and_the_proofs() {
    let (words, bits) = (SHA256.circuit(200), AES128.netlist().compile(&[1]).unwrap());
    for (batch, repetitions) in [(Batch::words(&words, 3), 40), (Batch::bits(&bits, 1), 1001)] {
        let mut gpu = own_gpu();
        gpu.device.limits.binding = 2 << 20;
        batch.assert_agrees(&gpu, repetitions);
        let check = gpu.device.on_a_stream(|context, _, stream| {
            assert_holds_no_secret(context, stream, &batch, repetitions)
        });
        check.unwrap();
    }
}

#[test]
fn a_dispatch_that_failed_is_cleared_too() {
    let (gpu, circuit) = (own_gpu(), SHA256.circuit(55));
    let (batch, control) = (Batch::words(&circuit, 2), Control::default());
    let plan = gpu.plan(&batch.jobs(), 9).unwrap().unwrap();
    let mut is_checked = false;
    let outcome = gpu.device.on_a_stream(|context, kernels, stream| {
        let commands = &mut Commands::new(context, &control);
        stream.prove(commands, kernels, &plan, &batch.jobs(), Some(Fault::Commands)).unwrap_err();
        proofmill_gpu::Stream::wipe(stream, context)?;
        assert_holds_no_secret(context, stream, &batch, 9).map(|()| is_checked = true)
    });
    assert!(outcome.is_err() && is_checked);
}

#[test]
fn a_large_batch_takes_several_submissions() {
    let (circuit, control) = (SHA256.circuit(55), Control::default());
    let batch = Batch::words(&circuit, 5);
    let plan = GPU.plan(&batch.jobs(), 2500).unwrap().unwrap();
    let submissions = GPU.device.on_a_stream(|context, kernels, stream| {
        let commands = &mut Commands::new(context, &control);
        let jobs = &batch.jobs()[..plan.proofs];
        let (last, files) =
            (&jobs[jobs.len() - 1], stream.prove(commands, kernels, &plan, jobs, None)?);
        assert!(
            files.last()
                == Some(&reference::prove(&last.instance, last.input, 2500, last.entropy)?)
        );
        Ok(commands.submissions())
    });
    assert!(submissions.unwrap() > 1);
}

fn assert_holds_no_secret(
    context: &proofmill_gpu::Context,
    stream: &mut Stream,
    batch: &Batch,
    repetitions: u32,
) -> Result<()> {
    let buffers = stream.buffers.take().unwrap();
    buffers[Buffer::Upload].unmap();
    let read = |buffer: Buffer| context.read(&buffers[buffer]).unwrap();
    let is_clear = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
    let mut dirty = Buffer::ALL[..Buffer::BOUND].iter().filter(|&&buffer| !is_clear(&read(buffer)));
    assert!(dirty.all(|buffer| matches!(buffer, Buffer::Program | Buffer::Bodies)));

    let upload = read(Buffer::Upload);
    for Job { instance, input, entropy } in batch.jobs() {
        let coins = transcript::Coins::derive(entropy, &instance, input, repetitions);
        for secret in [&input[..16], &coins.seeds()[..16]] {
            assert!(!upload.windows(16).any(|bytes| bytes == secret));
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 100,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn agrees_on_random_circuits_on_words(circuit in random_words(), repetitions in 1..40u32) {
        Batch::words(&circuit, 2).assert_agrees(&GPU, repetitions);
    }

    #[test]
    fn agrees_on_random_circuits_on_bits(
        widths in [0..70usize, 0..70usize],
        gates in prop::collection::vec(any::<(u8, [Index; 2])>(), 0..300),
        outputs in prop::collection::vec(any::<Index>(), 0..70),
        repetitions in 1..70u32,
    ) {
        let mut builder = ring::Builder::new();
        let mut wires = vec![Bit::from(false).into(), Bit::from(true).into()];
        widths.iter().for_each(|&width| wires.extend(builder.input(width)));
        for (kind, operands) in gates {
            let [a, b] = operands.map(|index| *index.get(&wires));
            wires.push(if kind % 2 == 0 { builder.xor(a, b) } else { builder.and(a, b) });
        }
        builder.output(&outputs.iter().map(|index| *index.get(&wires)).collect::<Vec<_>>());
        Batch::bits(&builder.finish().compile(&[1]).unwrap(), 2).assert_agrees(&GPU, repetitions);
    }
}
