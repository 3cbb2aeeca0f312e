//! How many samples the next pass over a frame brings, when a preview or a time limit wants the
//! whole frame to sharpen evenly.

/// A pass at most multiplies a frame's samples by this, so that estimates keep up.
pub(super) const GROWTH: u32 = 4;
/// Time that is not worth another pass.
const LAST_SECONDS: f64 = 0.03;
/// However few its samples, a pass sends every pixel to the master, which takes about a fifth of this.
const LAST_SECONDS_PER_PIXEL: f64 = 1e-7;

pub(super) struct PassInputs {
    /// Samples per pixel that the frame has been given, and that it may have.
    pub target: u32,
    pub spp: u32,
    pub pixels: u64,
    /// Seconds that one sample of every pixel takes; nothing before any is measured.
    pub sample_seconds: Option<f64>,
    /// The longest that a pass should take.
    pub pass_seconds: Option<f64>,
    /// Until the time limit, once the work that is out has come back.
    pub spare_seconds: Option<f64>,
    /// Frames that come after this one.
    pub later_frames: u32,
    pub is_work_out: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Next {
    PassTo(u32),
    /// Ask again when more is known.
    Wait,
    Finish,
}

pub(super) fn next(inputs: &PassInputs) -> Next {
    let PassInputs { target, spp, later_frames, .. } = *inputs;
    if target >= spp {
        return Next::Finish;
    } else if inputs.pass_seconds.is_none() && inputs.spare_seconds.is_none() {
        return Next::PassTo(spp);
    } else if target == 0 {
        return Next::PassTo(1);
    }
    let Some(sample_seconds) = inputs.sample_seconds else {
        // Only work that is out can bring a measurement.
        return match inputs.spare_seconds {
            _ if inputs.is_work_out => Next::Wait,
            Some(spare) if spare < LAST_SECONDS => Next::Finish,
            _ => Next::PassTo(target + 1),
        };
    };
    let mut more = f64::from(target * (GROWTH - 1));
    if let Some(seconds) = inputs.pass_seconds {
        more = more.min(seconds / sample_seconds).max(1.0);
    }
    if let Some(spare) = inputs.spare_seconds {
        // Later frames get as much as this one. The last takes half of what is left each time,
        // so it ends in time even if the devices slow to half their speed.
        let spent = f64::from(target) * sample_seconds;
        let allowed = match later_frames {
            0 if spare < LAST_SECONDS + LAST_SECONDS_PER_PIXEL * inputs.pixels as f64 => 0.0,
            0 => spare / 2.0,
            _ => (spare + spent) / f64::from(later_frames + 1) - spent,
        };
        more = more.min(allowed / sample_seconds);
    }
    match more as u32 {
        0 if later_frames == 0 && inputs.is_work_out => Next::Wait,
        0 => Next::Finish,
        more => Next::PassTo(spp.min(target + more)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_spare(seconds: f64) -> PassInputs {
        PassInputs {
            target: 500,
            spp: 1000,
            pixels: 1920 * 1080,
            sample_seconds: Some(0.005),
            pass_seconds: None,
            spare_seconds: Some(seconds),
            later_frames: 0,
            is_work_out: false,
        }
    }

    #[test]
    fn no_pass_is_begun_whose_pixels_could_not_be_sent_in_time() {
        assert_eq!(next(&with_spare(1.0)), Next::PassTo(600));
        assert_eq!(next(&with_spare(0.1)), Next::Finish);
        assert_eq!(next(&PassInputs { is_work_out: true, ..with_spare(0.1) }), Next::Wait);
    }

    #[test]
    fn resumed_frame_gets_one_sample_to_measure_by_if_there_is_time() {
        let unmeasured =
            |seconds| next(&PassInputs { sample_seconds: None, ..with_spare(seconds) });
        assert_eq!([1.0, 0.01].map(unmeasured), [Next::PassTo(501), Next::Finish]);
    }

    #[test]
    fn pass_takes_no_more_than_the_time_between_previews_or_its_share_of_the_limit() {
        let previewed = PassInputs { pass_seconds: Some(0.25), ..with_spare(9.0) };
        assert_eq!(next(&previewed), Next::PassTo(550));
        // With the 2.5 s that this frame has had, three frames get 3.5 s each.
        assert_eq!(next(&PassInputs { later_frames: 2, ..with_spare(8.0) }), Next::PassTo(700));
    }
}
