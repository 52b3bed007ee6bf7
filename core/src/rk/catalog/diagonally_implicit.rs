//! L-stable methods that solve for one stage at a time, with one real factorisation.

use crate::tableau;

tableau! {
    /// Hairer and Wanner's SDIRK method of order 4. Hairer, Wanner, Solving ODEs II (1996), IV.6.
    ///
    /// For stiff problems at moderate tolerances, when no stage may be explicit.
    #[order(4, embedded = 3, dense = 3)]
    #[require(l_stable, stiffly_accurate)]
    pub struct Sdirk4 {
        1/4   | 1/4;
        3/4   | 1/2,      1/4;
        11/20 | 17/50,    -1/25,     1/4;
        1/2   | 371/1360, -137/2720, 15/544, 1/4;
        1     | 25/24,    -49/48,    125/16, -85/12, 1/4;
        -------------------------------------------------
              | 25/24,    -49/48,    125/16, -85/12, 1/4;
              | 59/48,    -17/96,    225/32, -85/12, 0;
        dense {
            11/3,    -463/72,   217/36,    -20/9;
            11/2,    -385/16,   661/24,    -10;
            -125/18, 20125/432, -8875/216, 250/27;
            0,       -85/4,     85/6;
            -11/9,   557/108,   -359/54,   80/27;
        }
    }
}

tableau! {
    /// TR-BDF2. Bank et al., IEEE Trans. CAD 4 (1985) 436-451; Hosea, Shampine, Appl. Numer. Math. 20 (1996)
    /// 21-37.
    ///
    /// For stiff problems at loose tolerances, such as circuits and diffusion.
    #[order(2, embedded = 3)]
    #[require(l_stable, stiffly_accurate, fsal)]
    pub struct TrBdf2 {
        0           | ;
        2 - sqrt(2) | 1 - sqrt(2)/2,     1 - sqrt(2)/2;
        1           | sqrt(2)/4,         sqrt(2)/4,           1 - sqrt(2)/2;
        ------------------------------------------------------------------------
                    | sqrt(2)/4,         sqrt(2)/4,           1 - sqrt(2)/2;
                    | (1 - sqrt(2)/4)/3, (3*sqrt(2)/4 + 1)/3, (1 - sqrt(2)/2)/3;
    }
}

tableau! {
    /// Kvaerno's ESDIRK 3(2) pair. Kvaerno, BIT 44 (2004) 489-502.
    ///
    /// For stiff problems at tolerances near 1e-4.
    #[order(3, embedded = 2)]
    #[require(l_stable, stiffly_accurate, fsal)]
    pub struct Kvaerno3 {
        let g = 0.4358665215;
        0   | ;
        2*g | g,                        g;
        1   | (-4*g*g + 6*g - 1)/(4*g), (-2*g + 1)/(4*g),   g;
        1   | (6*g - 1)/(12*g),         -1/((24*g - 12)*g), (-6*g*g + 6*g - 1)/(6*g - 3), g;
        ------------------------------------------------------------------------------------
            | (6*g - 1)/(12*g),         -1/((24*g - 12)*g), (-6*g*g + 6*g - 1)/(6*g - 3), g;
            | (-4*g*g + 6*g - 1)/(4*g), (-2*g + 1)/(4*g),   g,                            0;
    }
}

tableau! {
    /// Kennedy and Carpenter's ESDIRK 4(3) pair. Kennedy, Carpenter, Appl. Numer. Math. 44 (2003) 139-181.
    ///
    /// For large stiff problems at moderate tolerances, where factorisations dominate the cost. It is the
    /// implicit part of their `ARK4(3)6L[2]SA`.
    #[order(4, embedded = 3, dense = 3)]
    #[require(l_stable, stiffly_accurate, fsal)]
    pub struct KenCarp4 {
        0 | ;
        1/2 | 1/4, 1/4;
        83/250 | 8611/62500, -1743/31250, 1/4;
        31/50 | 5012029/34652500, -654441/2922500, 174375/388108, 1/4;
        17/20 | 15267082809/155376265600, -71443401/120774400, 730878875/902184768, 2285395/8070912, 1/4;
        1 | 82889/524892, 0, 15625/83664, 69875/102672, -2260/8211, 1/4;
        ------------------------------------------------------------
        | 82889/524892, 0, 15625/83664, 69875/102672, -2260/8211, 1/4;
        | 4586570599/29645900160, 0, 178811875/945068544, 814220225/1159782912, -3700637/11593932,
            61727/225920;
        dense {
            6943876665148/7220017795957,   -54480133/30881146, 6818779379841/7100303317025;
            0;
            7640104374378/9702883013639,   -11436875/14766696, 2173542590792/12501825683035;
            -20649996744609/7521556579894, 174696575/18121608, -31592104683404/5083833661969;
            8854892464581/2390941311638,   -12120380/966161,   61146701046299/7138195549469;
            -11397109935349/6675773540249, 3843/706,           -17219254887155/4939391667607;
        }
    }
}
