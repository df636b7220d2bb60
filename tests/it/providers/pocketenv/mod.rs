//! Pocketenv. The suite runs on one backend for each terminal transport, and on the one that hides exits.

mod double;

pub use double::Pocketenv;

crate::behaviour_suite!(Pocketenv);

mod on_daytona {
    crate::behaviour_suite!(super::double::OnDaytona);
}

mod on_sprites {
    crate::behaviour_suite!(super::double::OnSprites);
}

mod on_e2b {
    crate::behaviour_suite!(super::double::OnE2b);
}
