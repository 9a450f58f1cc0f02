//! Where a unit is in its plane, its cube and the launch.

use cubecl::{
    ir::Scope,
    prelude::{CUBE_POS, PLANE_DIM, PLANE_POS, UNIT_POS, UNIT_POS_PLANE},
};

use super::{
    scope::{Language, SCOPE, language},
    value::{Kind, U32, Value},
};

pub fn cube_position() -> Value {
    SCOPE.with(|scope| Value { id: CUBE_POS::expand(scope).expand.value(scope), kind: Kind::Index })
}

pub fn unit_position() -> Value {
    from_u32(|scope| UNIT_POS::expand(scope).expand)
}

/// Numbers the cube's units so that those of one plane are consecutive. The device must have planes.
pub fn unit_position_by_plane() -> Value {
    match language() {
        Language::Native => unit_position(),
        Language::Shader => {
            let plane = from_u32(|scope| PLANE_POS::expand(scope).expand);
            plane * plane_size() + from_u32(|scope| UNIT_POS_PLANE::expand(scope).expand)
        }
    }
}

pub fn plane_size() -> Value {
    from_u32(|scope| PLANE_DIM::expand(scope).expand)
}

fn from_u32(builtin: impl FnOnce(&Scope) -> cubecl::ir::ExpandValue) -> Value {
    let id = SCOPE.with(|scope| builtin(scope).value(scope));
    Value { id, kind: U32 }.cast(Kind::Index)
}
