//! The delays and the faults that a seed runs under.

use rand::{Rng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use settle_core::ports::{RoleField, VersionChoice};

use crate::{
    Mishap, World,
    account::{BOUNDARY, LEGACY_ROLE, TENANTS},
    aws::{Delays, Span},
};

/// The chance that a seed has any one kind of fault. With all of them at once, the rare ones would be drowned out.
const FAULT_IS_ON: f64 = 0.35;

impl World {
    /// Delays and skew are no faults, and stay.
    pub fn heal(&mut self) {
        self.note(format_args!("the faults heal"));
        self.faults.heal();
        self.account.trouble = None;
        self.aws.ec2.failed_boots = 0.0;
        self.aws.ecs.has_circuit_breakers = false;
    }

    pub(crate) fn choose_conditions(&mut self) {
        for tenant in TENANTS {
            // An adopted role that has a boundary is edited before the commit, and one without after it.
            if self.chance(0.5) {
                self.aws
                    .put_boundary(&format!("old-role-{tenant}"), &self.aws.own(BOUNDARY))
                    .expect("every tenant has this role");
            }
            self.choose_ways_of_releasing(tenant);
        }
        self.choose_delays();
        self.choose_faults();
        let faults = &self.faults;
        self.note(format_args!(
            "{:?}\n{:?}\n{:?}\nskew {}",
            self.aws.delays, faults.on_services, faults.on_platform, faults.skew
        ));
    }

    fn choose_ways_of_releasing(&mut self, tenant: &str) {
        let version =
            one_of(&mut self.aws.rng, &[VersionChoice::Number(1), VersionChoice::Latest, VersionChoice::Default]);
        self.aws.groups.edit(&format!("grp-{tenant}"), 0, |group| group.view.templates[0].version = version);
        if self.chance(0.3) {
            self.aws.create_service(
                &format!("svc-{tenant}"),
                &[(RoleField::ExecutionRole, self.aws.own(LEGACY_ROLE))].into(),
            );
        }
    }

    fn choose_delays(&mut self) {
        let rng = &mut self.aws.rng;
        let consumer = [Span(0, 0), Span(2_000, 8_000), Span(0, 15_000), Span(5_000, 30_000), Span(0, 30_000)];
        let slow_consumer = [&consumer[..], &[Span(20_000, 70_000)]].concat();
        let quick_iam = [Span(0, 0), Span(0, 1_000), Span(0, 4_000)];
        let slow_iam = [Span(12_000, 20_000), Span(0, 60_000), Span(30_000, 60_000), Span(55_000, 60_000)];
        let iam: &[Span] = if rng.random_bool(0.3) { &slow_iam } else { &quick_iam };
        self.aws.delays = Delays {
            iam: one_of(rng, iam),
            describe: one_of(rng, &[Span(0, 0), Span(0, 1_000), Span(0, 3_000)]),
            iam_to_ec2: one_of(rng, &slow_consumer),
            iam_to_lambda: one_of(rng, &slow_consumer),
            iam_to_policies: one_of(rng, &consumer),
            boot: one_of(rng, &[Span(0, 0), Span(1_000, 12_000)]),
            association: one_of(rng, &[Span(0, 0), Span(0, 5_000)]),
            function_update: one_of(rng, &[Span(200, 1_000), Span(1_000, 8_000)]),
            iam_to_ecs: one_of(rng, &slow_consumer),
            slow_reads: one_of(rng, &[Span(0, 0), Span(0, 3_000), Span(0, 30_000), Span(40_000, 60_000)]),
            task_start: one_of(rng, &[Span(4_000, 6_000), Span(5_000, 30_000)]),
            task_stop: one_of(rng, &[Span(0, 2_000), Span(5_000, 30_000)]),
        };
        self.faults.latency = one_of(rng, &[Span(20, 200), Span(20, 200), Span(50, 1_500)]);
        self.faults.skew = one_of(rng, &[0, 300, 1_000]);
    }

    fn choose_faults(&mut self) {
        use Mishap::*;
        let rng = &mut self.aws.rng;
        let mut chance = |choices: &[f64]| if rng.random_bool(FAULT_IS_ON) { one_of(rng, choices) } else { 0.0 };
        let faults = &mut self.faults;
        for mishap in [Throttle, Fail, LoseRequest, LoseReply, LandLate, LandVeryLate, CrashBefore, CrashAfter] {
            faults.on_services.push((mishap, chance(&[0.005, 0.02, 0.06])));
            faults.on_platform.push((mishap, chance(&[0.0, 0.001, 0.005])));
        }
        faults.on_services.push((Deny, chance(&[0.003, 0.02])));
        faults.on_services.push((ExpireCredentials, chance(&[0.0, 0.01])));
        faults.on_services.retain(|(_, chance)| *chance > 0.0);
        faults.on_platform.retain(|(_, chance)| *chance > 0.0);
        faults.duplicates = chance(&[0.02, 0.2]);
        faults.refused_invocations = chance(&[0.02, 0.1]);
        faults.lost_status_events = chance(&[0.5, 1.0]);
        self.aws.ec2.bare_launches = chance(&[0.3]);
        self.aws.ecs.has_circuit_breakers = chance(&[1.0]) > 0.0;
        self.aws.ec2.failed_boots = chance(&[0.0, 0.1]);
        if chance(&[1.0]) > 0.0 {
            self.aws.ec2.sold_out.insert("t3.scarce".into());
        }
        let runs_one_at_a_time = chance(&[1.0, 0.0]) > 0.0;
        self.installation.max_concurrent_runs = if runs_one_at_a_time { 1 } else { 20 };
    }
}

fn one_of<T: Copy>(rng: &mut ChaCha8Rng, choices: &[T]) -> T {
    *choices.choose(rng).expect("there is a choice")
}
